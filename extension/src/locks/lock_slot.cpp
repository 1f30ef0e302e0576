#include "locks/lock_slot.hpp"

#include "base/key_lock.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace idem::locks {
namespace {

constexpr Duration kUnixEpochOffset = (POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) * kDay;

// Never stored, and a collision only makes two names take turns, so it need not be cryptographic.
uint64 hash_of(std::string_view name) {
  return hash_bytes_extended(reinterpret_cast<const unsigned char *>(name.data()),
                             static_cast<int>(name.size()), 0);
}

// The row stays until the clock has passed its fence, from when the clock keeps fences rising.
TimestampTz earliest_purge(const Lock &lock) {
  return lock.fence - kUnixEpochOffset + 1;
}

}  // namespace

LockSlot open_slot(const LockTable &table, std::string_view name) {
  Digest guard{};
  const uint64 hash = hash_of(name);
  memcpy(guard.bytes.data(), &hash, sizeof hash);
  lock_key(guard);
  return {table.find(name), guard, now()};
}

void close_slot(const LockSlot &slot) {
  unlock_key(slot.guard);
}

Channel channel_of(std::string_view name) {
  return static_cast<Channel>(hash_of(name));
}

int64 next_fence(const LockSlot &slot) {
  return std::max(slot.time + kUnixEpochOffset, slot.stored ? slot.stored->fence + 1 : 0);
}

Lock leased_until(Lock lock, TimestampTz until) {
  lock.lease_until = until;
  lock.expires_at = std::max(until, earliest_purge(lock));
  return lock;
}

Lock released(Lock lock, TimestampTz time) {
  // An expiry that is near anyway is left alone, so that the update touches no index.
  constexpr Duration kNear = 30 * kSecond;
  if (between(time, lock.expires_at) > kNear) {
    lock = leased_until(lock, time);
  }
  lock.lease_until = store::kReleased;
  return lock;
}

}  // namespace idem::locks
