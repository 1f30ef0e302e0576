#include "outbox/failure.hpp"

extern "C" {
#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
}

namespace idem::outbox {
namespace {

constexpr Duration kLongestRejection = 3 * kDay;
constexpr int kMaxErrorBytes = 4096;

Failure::Kind kind_named(std::string_view name) {
  constexpr std::array kNames{"rejected", "unreachable", "permanent"};
  const auto *found = std::find(kNames.begin(), kNames.end(), name);
  if (found == kNames.end()) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown kind \"%s\"", c_string(name)),
            errhint("The kinds are rejected, unreachable and permanent."));
  }
  return static_cast<Failure::Kind>(found - kNames.begin());
}

// Doubles from a second. A sink that comes back should soon be used again, whatever the count.
Duration backoff(Failure::Kind kind, int32 attempts) {
  const Duration longest = (kind == Failure::Kind::unreachable ? 30 : 3600) * kSecond;
  const Duration pause = std::min(kSecond << std::clamp(attempts - 1, 0, 12), longest);
  return static_cast<Duration>(pg_prng_uint64_range(&pg_global_prng_state, pause / 2, pause));
}

}  // namespace

Failure Failure::of(const Arguments &arguments) {
  const std::string_view error = bytes_of(arguments.required(1, "error"));
  const int kept = pg_mbcliplen(error.data(), static_cast<int>(error.size()), kMaxErrorBytes);
  return {text_value(error.substr(0, kept)), kind_named(arguments.identifier(2, "kind")),
          arguments.is_null(3) ? std::nullopt : std::optional{arguments.timeout(3, "retry_after")}};
}

void Failure::apply_to(store::ParkedEvent &event) const {
  const TimestampTz time = now();
  event.receipt.reset();
  event.last_error = error;
  // Time spent unreachable must not count towards the event's death.
  event.rejected_since =
      kind == Kind::rejected ? std::optional{event.rejected_since.value_or(time)} : std::nullopt;
  if (kind == Kind::permanent ||
      (event.rejected_since && between(*event.rejected_since, time) >= kLongestRejection)) {
    event.due_at.reset();
  } else {
    event.due_at = after(time, retry_after.value_or(backoff(kind, event.attempts)));
  }
}

}  // namespace idem::outbox
