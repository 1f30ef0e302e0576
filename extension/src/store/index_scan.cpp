#include "store/index_scan.hpp"

#include "base/compat.hpp"

extern "C" {
#include "access/itup.h"
#include "access/relscan.h"
#include "executor/tuptable.h"
}

namespace idem::store {

ScanKeyData condition(AttrNumber column, StrategyNumber strategy, RegProcedure test, Datum value) {
  ScanKeyData key;
  ScanKeyInit(&key, column, strategy, test, value);
  return key;
}

IndexScan &IndexScan::seek(std::initializer_list<ScanKeyData> conditions) {
  const int count = static_cast<int>(conditions.size());
  MemoryContext caller = MemoryContextSwitchTo(memory_);
  if (scan_ == nullptr) {
    scan_ =
        compat::begin_index_scan(table_->relation(), table_->open_index(index_), snapshot_, count);
    scan_->xs_want_itup = entries_ == Entries::shown;
  }
  // The scan copies them.
  index_rescan(scan_, const_cast<ScanKeyData *>(conditions.begin()), count, nullptr, 0);
  MemoryContextSwitchTo(caller);
  has_versions_ = false;
  return *this;
}

void IndexScan::end() {
  if (slot_ != nullptr) {
    ExecDropSingleTupleTableSlot(slot_);
  }
  if (scan_ != nullptr) {
    Relation index = scan_->indexRelation;
    index_endscan(scan_);
    index_close(index, NoLock);
  }
}

void IndexScan::pause() {
  if (slot_ != nullptr && !TTS_EMPTY(slot_)) {
    ExecClearTuple(slot_);
    index_rescan(scan_, nullptr, scan_->numberOfKeys, nullptr, 0);
  }
}

bool IndexScan::advance(ScanDirection direction) {
  CHECK_FOR_INTERRUPTS();
  ++entries_passed_;
  // A b-tree allocates its list of dead entries on the way.
  MemoryContext caller = MemoryContextSwitchTo(memory_);
  has_versions_ = index_getnext_tid(scan_, direction) != nullptr;
  MemoryContextSwitchTo(caller);
  return has_versions_;
}

bool IndexScan::next_entry(ScanDirection direction) {
  scan_->ignore_killed_tuples = false;
  return advance(direction);
}

Datum IndexScan::entry_value(AttrNumber column) const {
  bool is_null = false;
  return index_getattr(scan_->xs_itup, column, scan_->xs_itupdesc, &is_null);
}

HeapTuple IndexScan::next_version() {
  if (!has_versions_) {
    return nullptr;
  }
  if (slot_ == nullptr) {
    MemoryContext caller = MemoryContextSwitchTo(memory_);
    slot_ = table_slot_create(table_->relation(), nullptr);
    MemoryContextSwitchTo(caller);
  }
  const bool found = index_fetch_heap(scan_, slot_);
  has_versions_ = found && scan_->xs_heap_continue;
  return found ? ExecFetchSlotHeapTuple(slot_, false, nullptr) : nullptr;
}

HeapTuple IndexScan::next() {
  while (has_versions_ || advance(ForwardScanDirection)) {
    if (HeapTuple tuple = next_version()) {
      return tuple;
    }
  }
  return nullptr;
}

Buffer IndexScan::buffer() const {
  return reinterpret_cast<BufferHeapTupleTableSlot *>(slot_)->buffer;
}

}  // namespace idem::store
