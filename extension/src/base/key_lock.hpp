// A transaction-level lock on a digest. It shows in pg_locks as an advisory lock whose objsubid,
// 26980, is out of the reach of pg_advisory_lock.
#pragma once

#include "base/digest.hpp"

namespace idem {

// The lock table is shared by all, so a transaction keeps no more of these locks than this.
inline constexpr int kMaxKeptLocks = 32;

// The lock belongs to the current subtransaction, and can be taken more than once.
void lock_key(const Digest &digest);
bool try_lock_key(const Digest &digest);
void unlock_key(const Digest &digest);

// Asks without taking the lock, so that nobody is turned away by the question.
bool is_key_locked_by_another(const Digest &digest);

}  // namespace idem
