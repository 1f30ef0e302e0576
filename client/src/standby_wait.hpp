// A COMMIT that is cancelled while it waits for a synchronous standby reports success, with only a
// warning to say that a failover can still lose it.
#pragma once

#include <libpq-fe.h>

#include <string_view>

namespace idem::detail {

/// By the function that raised it, since the text is translated and the SQLSTATE is generic.
inline bool reports_cancelled_standby_wait(const PGresult *notice) {
  const char *source = PQresultErrorField(notice, PG_DIAG_SOURCE_FUNCTION);
  return source != nullptr && std::string_view{source} == "SyncRepWaitForLSN";
}

inline constexpr const char *cancelled_standby_wait =
    "the commit was cancelled while it waited for a synchronous standby";

}  // namespace idem::detail
