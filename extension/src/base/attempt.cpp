#include "base/attempt.hpp"

extern "C" {
#include "utils/resowner.h"
}

namespace idem {

ErrorData *attempt(bool (*work)(void *), void *context, bool (*is_expected)(const ErrorData &)) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  ErrorData *volatile error = nullptr;
  BeginInternalSubTransaction(nullptr);
  MemoryContextSwitchTo(memory);
  PG_TRY();
  {
    if (work(context)) {
      ReleaseCurrentSubTransaction();
    } else {
      RollbackAndReleaseCurrentSubTransaction();
    }
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(memory);
    error = CopyErrorData();
    FlushErrorState();
    RollbackAndReleaseCurrentSubTransaction();
  }
  PG_END_TRY();
  MemoryContextSwitchTo(memory);
  CurrentResourceOwner = owner;
  if (error != nullptr && !is_expected(*error)) {
    ReThrowError(error);
  }
  return error;
}

}  // namespace idem
