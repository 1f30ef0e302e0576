#include "keys/batch.hpp"

namespace idem::keys {

SlotBatch::SlotBatch(Duration ttl) : ttl_{ttl} {
  if (!XactReadOnly && !store::is_record_table_distributed()) {
    table_.emplace();
  }
}

void SlotBatch::finish() {
  write_new_keys();
  if (table_) {
    table_->close();
  }
}

Slot SlotBatch::take(const RecordKey &key) {
  if (table_ && try_lock_key(key.digest)) {
    const store::Sighting sighting = table_->find_latest(key);
    if (!TransactionIdIsValid(sighting.writer)) {
      return {.key = key, .stored = sighting.stored, .locked = true};
    }
    unlock_key(key.digest);
  }
  return keys::take(key);
}

void SlotBatch::spend(Slot &slot) {
  if (!table_ || slot.stored) {
    keys::spend(slot, ttl_);
    return;
  }
  new_keys_[new_key_count_++] = slot.key;
  slot.locked = false;
  if (new_key_count_ == new_keys_.size()) {
    write_new_keys();
  }
}

void SlotBatch::write_new_keys() {
  const std::span keys{new_keys_.data(), std::exchange(new_key_count_, 0)};
  if (!keys.empty()) {
    table_->insert(keys, finished_record(ttl_));
  }
  for (const RecordKey &key : keys) {
    unlock_key(key.digest);
  }
}

}  // namespace idem::keys
