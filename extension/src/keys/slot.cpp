#include "keys/slot.hpp"

#include "base/key_lock.hpp"
#include "base/lock_timeout.hpp"
#include "keys/distributed_slot.hpp"
#include "store/records/record_table.hpp"

extern "C" {
#include "storage/lmgr.h"
}

namespace idem::keys {

Slot take(const RecordKey &key) {
  if (store::is_record_table_distributed()) {
    return take_distributed(key);
  }
  for (;;) {
    lock_key(key.digest);
    const store::Sighting sighting = store::records().find_latest(key);
    if (!TransactionIdIsValid(sighting.writer)) {
      return {.key = key, .stored = sighting.stored, .locked = true};
    }
    // The writer needs the lock to write the key again.
    unlock_key(key.digest);
    XactLockTableWait(sighting.writer, nullptr, nullptr, XLTW_None);
  }
}

Slot try_take(const RecordKey &key) {
  if (store::is_record_table_distributed()) {
    return try_take_distributed(key);
  }
  if (try_lock_key(key.digest)) {
    const store::Sighting sighting = store::records().find_latest(key);
    if (!TransactionIdIsValid(sighting.writer)) {
      return {.key = key, .stored = sighting.stored, .locked = true};
    }
    unlock_key(key.digest);
  }
  // The lock's holder may only be reading a finished record.
  return {.key = key, .stored = store::records().find_committed(key), .busy = true};
}

bool await_holder(const RecordKey &key, Duration timeout) {
  return gets_locks_within(timeout, [&key] {
    // Not take and leave, which on Citus would go on holding the row.
    const bool was_locked = !try_lock_key(key.digest);
    if (was_locked) {
      lock_key(key.digest);
    }
    const TransactionId writer =
        was_locked ? InvalidTransactionId : store::records().find_latest(key).writer;
    unlock_key(key.digest);
    if (TransactionIdIsValid(writer)) {
      XactLockTableWait(writer, nullptr, nullptr, XLTW_None);
    }
  });
}

Slot peek(const RecordKey &key) {
  Slot slot{.key = key, .stored = store::records().find_committed(key)};
  if (const StoredRecord *live = slot.live(); live == nullptr || live->status != Status::finished) {
    // In the order that a holder moves through: lock, uncommitted row, committed row.
    slot.busy = is_key_locked_by_another(key.digest) ||
                TransactionIdIsValid(store::records().find_latest(key).writer);
    slot.stored = store::records().find_committed(key);
  }
  return slot;
}

void save(Slot &slot, const Record &record) {
  Assert(!slot.busy);
  if (slot.unheld) {
    hold_unchanged(slot);
  }
  if (slot.stored) {
    store::records().replace(slot.key, record);
  } else {
    store::records().insert(slot.key, record);
  }
  leave(slot);
}

void spend(Slot &slot, Duration ttl) {
  Record record = finished_record(ttl);
  record.attempt = next_attempt(slot);
  save(slot, record);
}

void erase(Slot &slot) {
  if (slot.stored) {
    store::records().remove(slot.key);
  }
  leave(slot);
}

void leave(Slot &slot) {
  if (slot.locked) {
    unlock_key(slot.key.digest);
    slot.locked = false;
  }
}

}  // namespace idem::keys
