#include "store/events/scan.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/transam.h"
#include "storage/bufmgr.h"
}

namespace idem::store {

bool is_pending(TransactionId transaction) {
  return XidInMVCCSnapshot(transaction, GetActiveSnapshot()) &&
         !TransactionIdIsCurrentTransactionId(transaction) && !TransactionIdDidAbort(transaction);
}

Snapshot Scan::undead_snapshot(const Table &table) {
  auto *undead = static_cast<Snapshot>(palloc0(sizeof(SnapshotData)));
  InitNonVacuumableSnapshot(*undead, GlobalVisTestFor(table.relation()));
  return undead;
}

void Scan::end() {
  IndexScan::end();
  pfree(undead_);
}

// Returns false for a row that is gone.
bool Scan::classify(HeapTuple tuple) {
  const Buffer buffer = IndexScan::buffer();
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
  while (HeapTuple tuple = IndexScan::next_version()) {
    if (classify(tuple)) {
      return &sighted_;
    }
  }
  return nullptr;
}

const Sighted *Scan::next() {
  while (HeapTuple tuple = IndexScan::next()) {
    if (classify(tuple)) {
      return &sighted_;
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
