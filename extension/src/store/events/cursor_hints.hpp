// What tells a backend's cursors (cursor.hpp) to look back.
//
// A reader announces how far it will read a table's index: the horizon. A writer, once its entry is
// in the index, compares it with the horizon. So either the reader meets the entry, or the writer
// lists it as late. A cursor that has missed part of the list starts again from the beginning.
#pragma once

#include "base/shared.hpp"
#include "store/table.hpp"

namespace idem::store {

// Call it after each write that may have added an entry to an index that cursors read.
void note_entry(const Table &table, int64 position);

// Raises the horizon and returns the table's list. Without shared memory, its serial is 0.
Shared::TableWatch announce_reading(const Table &table, int64 horizon);

// A key's generation changes when a parked event of that key is removed, and at other times.
uint32 key_generation(uint64 key_hash);
void note_key_freed(uint64 key_hash);

}  // namespace idem::store
