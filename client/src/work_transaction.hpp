// The transaction that a caller's work is given.
#pragma once

#include <functional>

#include "idem/types.hpp"

namespace idem::detail {

[[nodiscard]] const char *begin_command(isolation level);

/// Runs work inside a transaction that the caller has begun and will end, so that the work can
/// neither commit without the completion nor go on outside the transaction. Throws
/// pqxx::usage_error if the work called commit() or abort().
void do_work(connection &on, const std::function<void(pqxx::dbtransaction &)> &work);

}  // namespace idem::detail
