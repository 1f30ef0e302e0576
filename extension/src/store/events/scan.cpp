#include "store/events/scan.hpp"

#include "base/compat.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/itup.h"
#include "access/relscan.h"
#include "access/transam.h"
#include "executor/tuptable.h"
#include "storage/bufmgr.h"
}

namespace idem::store {

bool is_pending(TransactionId transaction) {
  return XidInMVCCSnapshot(transaction, GetActiveSnapshot()) &&
         !TransactionIdIsCurrentTransactionId(transaction) && !TransactionIdDidAbort(transaction);
}

ScanKeyData condition(AttrNumber column, StrategyNumber strategy, RegProcedure test, Datum value) {
  ScanKeyData key;
  ScanKeyInit(&key, column, strategy, test, value);
  return key;
}

Scan &Scan::seek(std::initializer_list<ScanKeyData> conditions) {
  const int count = static_cast<int>(conditions.size());
  if (scan_ == nullptr) {
    auto *undead = static_cast<Snapshot>(palloc0(sizeof(SnapshotData)));
    InitNonVacuumableSnapshot(*undead, GlobalVisTestFor(table_->relation()));
    scan_ = compat::begin_index_scan(table_->relation(), table_->open_index(index_), undead, count);
    scan_->xs_want_itup = true;
  }
  std::array<ScanKeyData, 3> keys{};
  std::copy(conditions.begin(), conditions.end(), keys.begin());
  index_rescan(scan_, keys.data(), count, nullptr, 0);
  has_versions_ = false;
  return *this;
}

void Scan::end() {
  if (slot_ != nullptr) {
    ExecDropSingleTupleTableSlot(slot_);
  }
  if (scan_ != nullptr) {
    Relation index = scan_->indexRelation;
    Snapshot undead = scan_->xs_snapshot;
    index_endscan(scan_);
    index_close(index, NoLock);
    pfree(undead);
  }
}

bool Scan::advance(ScanDirection direction) {
  CHECK_FOR_INTERRUPTS();
  ++entries_passed_;
  has_versions_ = index_getnext_tid(scan_, direction) != nullptr;
  return has_versions_;
}

bool Scan::next_entry(ScanDirection direction) {
  scan_->ignore_killed_tuples = false;
  return advance(direction);
}

Datum Scan::entry_value(AttrNumber column) const {
  bool is_null = false;
  return index_getattr(scan_->xs_itup, column, scan_->xs_itupdesc, &is_null);
}

// Returns false for a row that is gone.
bool Scan::classify(HeapTuple tuple) {
  const Buffer buffer = reinterpret_cast<BufferHeapTupleTableSlot *>(slot_)->buffer;
  HeapTupleHeader header = tuple->t_data;
  LockBuffer(buffer, BUFFER_LOCK_SHARE);
  const bool is_visible = HeapTupleSatisfiesVisibility(tuple, GetActiveSnapshot(), buffer);
  const TransactionId writer = HeapTupleHeaderGetXmin(header);
  const bool has_remover = (header->t_infomask & HEAP_XMAX_INVALID) == 0 &&
                           !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask);
  const TransactionId remover =
      has_remover && !is_visible ? HeapTupleHeaderGetUpdateXid(header) : InvalidTransactionId;
  LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

  sighted_ = {tuple, InvalidTransactionId, has_remover};
  if (is_visible) {
    return true;
  }
  if (is_pending(writer)) {
    sighted_.pending_writer = writer;
    return true;
  }
  passed_own_removal = passed_own_removal || TransactionIdIsCurrentTransactionId(remover);
  return false;
}

const Sighted *Scan::next_version() {
  if (slot_ == nullptr) {
    slot_ = table_slot_create(table_->relation(), nullptr);
  }
  while (has_versions_) {
    const bool found = index_fetch_heap(scan_, slot_);
    has_versions_ = found && scan_->xs_heap_continue;
    if (found && classify(ExecFetchSlotHeapTuple(slot_, false, nullptr))) {
      return &sighted_;
    }
  }
  return nullptr;
}

const Sighted *Scan::next() {
  while (has_versions_ || advance(ForwardScanDirection)) {
    if (const Sighted *row = next_version()) {
      return row;
    }
  }
  return nullptr;
}

HeapTuple Scan::next_visible() {
  while (const Sighted *row = next()) {
    if (!TransactionIdIsValid(row->pending_writer)) {
      return row->tuple;
    }
  }
  return nullptr;
}

HeapTuple lock_latest(Table &table, size_t index, const ScanKeyData &match) {
  for (;;) {
    begin_latest_snapshot();
    Scan scan{table, index};
    HeapTuple tuple = heap_copytuple(scan.seek({match}).next_visible());
    scan.end();
    const bool is_final =
        tuple == nullptr || table.lock(tuple->t_self, LockTupleExclusive, LockWaitBlock);
    end_latest_snapshot();
    if (is_final) {
      return tuple;
    }
  }
}

}  // namespace idem::store
