#include "keys/distributed_slot.hpp"

#include "base/errors.hpp"
#include "base/key_lock.hpp"
#include "store/records/distributed_record.hpp"

namespace idem::keys {
namespace {

// Leaves the key locked until the transaction ends, for a transaction's first few keys.
void keep_or_unlock(const RecordKey &key) {
  static TimestampTz transaction = 0;
  static int kept = 0;
  if (transaction != GetCurrentTransactionStartTimestamp()) {
    transaction = GetCurrentTransactionStartTimestamp();
    kept = 0;
  }
  if (++kept > kMaxKeptLocks) {
    unlock_key(key.digest);
  }
}

// Nothing can change a finished record but its expiry, so a replay need not hold it.
bool is_finished(const Slot &slot) {
  const StoredRecord *live = slot.live();
  return live != nullptr && live->status == Status::finished;
}

// Holding such a record would stall its holder's next checkpoint.
bool is_leased(const Slot &slot) {
  const StoredRecord *live = slot.live();
  return live != nullptr && live->status == Status::open && live->lease_until > now();
}

}  // namespace

Slot take_distributed(const RecordKey &key) {
  Slot slot{.key = key, .stored = store::distributed::find(key)};
  slot.unheld = is_finished(slot) || XactReadOnly;
  if (!slot.unheld) {
    slot.stored = store::distributed::hold(key);
    if (!is_finished(slot) && try_lock_key(key.digest)) {
      keep_or_unlock(key);
    }
  }
  return slot;
}

Slot try_take_distributed(const RecordKey &key) {
  Slot slot{.key = key, .stored = store::distributed::find(key)};
  // A record that is not held must not be claimed, even if it expires a moment from now.
  slot.busy = is_finished(slot) || is_leased(slot) || !try_lock_key(key.digest);
  if (!slot.busy) {
    keep_or_unlock(key);
    slot.stored = store::distributed::hold(key);
  }
  return slot;
}

void hold_unchanged(const Slot &slot) {
  const std::optional<StoredRecord> held = store::distributed::hold(slot.key);
  if (held && (!slot.stored || held->updated_at != slot.stored->updated_at)) {
    fail_serialization("The key was written after it was read here.");
  }
}

}  // namespace idem::keys
