// Spending many keys in a row. Most are new, and those are written several at a time.
#pragma once

#include "base/key_lock.hpp"
#include "keys/slot.hpp"
#include "store/records/local_record.hpp"

namespace idem::keys {

// Each key may come once, and its text must last until finish.
class SlotBatch {
 public:
  explicit SlotBatch(Duration ttl);
  void finish();

  // As the functions of these names in slot.hpp.
  Slot take(const RecordKey &key);
  void spend(Slot &slot);

 private:
  void write_new_keys();

  Duration ttl_;
  // Empty on Citus and in a read-only transaction, where keys go one by one.
  std::optional<store::RecordBatch> table_;
  // They are held by their locks until they are written.
  std::array<RecordKey, kMaxKeptLocks> new_keys_{};
  size_t new_key_count_ = 0;
};

}  // namespace idem::keys
