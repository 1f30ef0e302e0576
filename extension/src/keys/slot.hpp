// Deciding about one key, with every other writer of that key kept out.
//
// A key is held by its lock or by an uncommitted row. Every write happens under the lock, and the
// row then stands in for it, so a transaction can write any number of keys.
//
//   Slot slot = take(record_key(Space::barrier, scope, key));
//   if (const StoredRecord *earlier = slot.live()) {
//     leave(slot);
//     await_durable(earlier->written_by);
//   } else {
//     save(slot, finished_record(ttl));
//   }
#pragma once

#include "base/durability.hpp"
#include "store/records/record.hpp"

namespace idem::keys {

using store::finished_record;
using store::Record;
using store::record_key;
using store::RecordKey;
using store::Space;
using store::Status;
using store::StoredRecord;

struct Slot {
  RecordKey key;
  // The latest committed record, or this transaction's own, even if it has expired.
  std::optional<StoredRecord> stored{};
  // Another transaction holds the key, so the slot cannot be saved.
  bool busy = false;
  // The slot has the key's lock, which save, erase and leave give up.
  bool locked = false;
  // On Citus, a finished record is read without being held.
  bool unheld = false;

  // The record, unless it has expired.
  [[nodiscard]] const StoredRecord *live(TimestampTz time = now()) const {
    return stored && stored->expires_at > time ? &*stored : nullptr;
  }
};

// Waits for the key's holder to end; never busy.
Slot take(const RecordKey &key);
// Does not wait.
Slot try_take(const RecordKey &key);
// Waits up to the timeout for the transaction that holds the key, if any. False if it still does.
bool await_holder(const RecordKey &key, Duration timeout);
// Takes nothing, so the slot cannot be saved. Works on a standby.
Slot peek(const RecordKey &key);

// Attempts rise for as long as the key has a row.
inline int32 next_attempt(const Slot &slot) {
  return slot.stored ? slot.stored->attempt + 1 : 1;
}

void save(Slot &slot, const Record &record);
// Saves the next attempt as finished, with no response.
void spend(Slot &slot, Duration ttl);
void erase(Slot &slot);
void leave(Slot &slot);

}  // namespace idem::keys
