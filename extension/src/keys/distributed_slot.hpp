// take and try_take when idem.record is distributed. The key's lock on the coordinator only lets a
// second caller answer in_progress instead of waiting for the row.
#pragma once

#include "keys/slot.hpp"

namespace idem::keys {

Slot take_distributed(const RecordKey &key);
Slot try_take_distributed(const RecordKey &key);

// Holds an unheld slot, or raises 40001 if its record has changed since it was read.
void hold_unchanged(const Slot &slot);

}  // namespace idem::keys
