// Deciding about one lock, with every other writer of its name kept out.
//
// A slot is open for moments and never waits for a transaction, so taking one does not either.
// After it is closed, the uncommitted row keeps the others out.
#pragma once

#include "base/digest.hpp"
#include "base/waiting.hpp"
#include "store/locks/lock_table.hpp"

namespace idem::locks {

using store::Lock;
using store::LockTable;
using store::StoredLock;

struct LockSlot : store::LockSighting {
  Digest guard;
  // Read after the row was.
  TimestampTz time;

  // The lock, if its lease runs.
  [[nodiscard]] const StoredLock *held() const {
    return stored && stored->lease_until > time ? &*stored : nullptr;
  }
  [[nodiscard]] bool is_held_by(int64 fence) const {
    return held() != nullptr && stored->fence == fence;
  }
  [[nodiscard]] bool has_writer() const { return TransactionIdIsValid(writer); }
};

LockSlot open_slot(const LockTable &table, std::string_view name);
void close_slot(const LockSlot &slot);

// Signalled when the lock is released.
Channel channel_of(std::string_view name);

// Above the slot's fence, and no lower than the clock in microseconds since 1970.
int64 next_fence(const LockSlot &slot);

// The lock with its lease ending at `until`.
Lock leased_until(Lock lock, TimestampTz until);
Lock released(Lock lock, TimestampTz time);

}  // namespace idem::locks
