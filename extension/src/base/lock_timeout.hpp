// A timeout for waits in the server's lock manager, which has none that a caller can pass.
#pragma once

#include "base/clock.hpp"

namespace idem {

bool gets_locks_within(Duration timeout, void (*action)(void *), void *argument);

// Runs `action` in a subtransaction. If it waits that long for a lock, or would deadlock, undoes it
// and returns false. Unlike polling, the wait shows in pg_locks and ends the moment the lock is
// free.
template <typename Action>
bool gets_locks_within(Duration timeout, Action action) {
  return gets_locks_within(
      timeout, [](void *argument) { (*static_cast<Action *>(argument))(); }, &action);
}

}  // namespace idem
