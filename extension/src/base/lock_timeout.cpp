#include "base/lock_timeout.hpp"

extern "C" {
#include "utils/guc.h"
#include "utils/resowner.h"
}

namespace idem {

bool gets_locks_within(Duration timeout, void (*action)(void *), void *argument) {
  const char *milliseconds =
      psprintf(INT64_FORMAT,
               std::clamp<int64>((timeout + kMillisecond - 1) / kMillisecond, 1, PG_INT32_MAX));
  MemoryContext context = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData *volatile error = nullptr;

  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(context);
  PG_TRY();
  {
    const int settings = NewGUCNestLevel();
    set_config_option("lock_timeout", milliseconds, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                      true, 0, false);
    action(argument);
    // A timeout that fired just as the lock was granted must not hit the caller later.
    CHECK_FOR_INTERRUPTS();
    AtEOXact_GUC(true, settings);
    ReleaseCurrentSubTransaction();
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
  }
  PG_END_TRY();
  MemoryContextSwitchTo(context);
  CurrentResourceOwner = owner;

  if (error != nullptr && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE &&
      error->sqlerrcode != ERRCODE_T_R_DEADLOCK_DETECTED) {
    ReThrowError(error);
  }
  return error == nullptr;
}

}  // namespace idem
