// One request opens the same table and indexes several times, and the lock manager is slow to say
// "you have that already".
#pragma once

#include "base/server.hpp"

extern "C" {
#include "storage/lockdefs.h"
}

namespace idem::store {

// Locks the relation until the transaction ends. `mode` is AccessShareLock or RowExclusiveLock.
void hold_lock(Oid relation, LOCKMODE mode);

}  // namespace idem::store
