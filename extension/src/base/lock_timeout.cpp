#include "base/lock_timeout.hpp"

#include "base/attempt.hpp"

extern "C" {
#include "utils/guc.h"
#include "utils/timeout.h"
}

namespace idem {

bool gets_locks_within(Duration timeout, void (*action)(void *), void *argument) {
  // lock_timeout would start afresh for each holder in the queue, so its timer is set here, once.
  const auto with_timeout = [&] {
    const int settings = NewGUCNestLevel();
    set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                      false);
    enable_timeout_at(LOCK_TIMEOUT, now() + timeout);
    PG_TRY();
    { action(argument); }
    PG_FINALLY();
    { disable_timeout(LOCK_TIMEOUT, true); }
    PG_END_TRY();
    // A timeout that fired just as the lock was granted must not hit the caller later.
    CHECK_FOR_INTERRUPTS();
    AtEOXact_GUC(true, settings);
  };
  const auto is_given_up = [](const ErrorData &error) {
    return error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ||
           error.sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED;
  };
  return attempt(with_timeout, is_given_up) == nullptr;
}

}  // namespace idem
