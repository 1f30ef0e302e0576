#include "store/records/record_table.hpp"

#include "store/records/distributed_record.hpp"
#include "store/records/record_row.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "utils/fmgroids.h"
}

namespace idem::store {
namespace {

enum RecordIndex : size_t { by_digest, by_expiry };

TableSpec record_spec{"record", record_row::kTypes, {"record_pkey", "record_expires_at_idx"}};

struct Version {
  // A copy, or null.
  HeapTuple tuple = nullptr;
  TransactionId writer = InvalidTransactionId;
};

// A dirty snapshot shows both sides of an uncommitted update, and names the open transaction that
// wrote (xmin) or is removing (xmax) the tuple that it last returned. An MVCC one shows one tuple.
Version find_version(const Table &table, const RecordKey &key, Snapshot snapshot) {
  const bool dirty = snapshot->snapshot_type == SNAPSHOT_DIRTY;
  ScanKeyData match;
  ScanKeyInit(&match, record_row::digest + 1, BTEqualStrategyNumber, F_UUID_EQ, key.digest.datum());
  SysScanDesc scan = table.scan(by_digest, {&match, 1}, snapshot);
  Version version;
  while (HeapTuple tuple = next_tuple(scan)) {
    if (dirty && TransactionIdIsValid(snapshot->xmin)) {
      version.writer = snapshot->xmin;
      continue;
    }
    version.tuple = heap_copytuple(tuple);
    if (!dirty || !TransactionIdIsValid(snapshot->xmax)) {
      // Nothing is replacing it, so a writer seen earlier in the scan has ended.
      break;
    }
  }
  end_scan(scan);
  return version;
}

Version find_dirty_version(const Table &table, const RecordKey &key) {
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  return find_version(table, key, &dirty);
}

std::optional<StoredRecord> read_record(const Table &table, const RecordKey &key, HeapTuple tuple) {
  if (tuple == nullptr) {
    return std::nullopt;
  }
  record_row::Row row;
  table.read(tuple, row);
  return StoredRecord{record_row::to_record(key, row), HeapTupleHeaderGetXmin(tuple->t_data)};
}

// Finds the row afresh: a remembered position may be another key's after a purge and a vacuum.
// Returns false if there is no row to change.
template <typename Change>
bool change_row(const Table &table, const RecordKey &key, Change change) {
  while (HeapTuple tuple = find_dirty_version(table, key).tuple) {
    if (change(tuple->t_self)) {
      return true;
    }
    CHECK_FOR_INTERRUPTS();
  }
  return false;
}

}  // namespace

const Expiry kRecordExpiry{&record_spec, by_expiry, record_row::expires_at + 1,
                           distributed::remove_expired};

bool is_record_table_distributed() {
  return is_distributed(record_spec);
}

Sighting find_latest(const RecordKey &key) {
  if (is_record_table_distributed()) {
    return {distributed::find(key)};
  }
  Table table{record_spec, Access::read};
  const Version version = find_dirty_version(table, key);
  const Sighting sighting{read_record(table, key, version.tuple), version.writer};
  table.close();
  return sighting;
}

std::optional<StoredRecord> find_committed(const RecordKey &key) {
  if (is_record_table_distributed()) {
    return distributed::find(key);
  }
  Table table{record_spec, Access::read};
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  const auto stored = read_record(table, key, find_version(table, key, snapshot).tuple);
  UnregisterSnapshot(snapshot);
  table.close();
  return stored;
}

void insert_record(const RecordKey &key, const Record &record) {
  if (is_record_table_distributed()) {
    return distributed::put(key, record);
  }
  Table table{record_spec, Access::write};
  table.insert(record_row::from_record(key, record));
  table.close();
}

void replace_record(const RecordKey &key, const Record &record) {
  if (is_record_table_distributed()) {
    return distributed::put(key, record);
  }
  Table table{record_spec, Access::write};
  const record_row::Row row = record_row::from_record(key, record);
  if (!change_row(table, key, [&](ItemPointerData old) { return table.update(old, row); })) {
    table.insert(row);
  }
  table.close();
}

void remove_record(const RecordKey &key) {
  if (is_record_table_distributed()) {
    return distributed::remove(key);
  }
  Table table{record_spec, Access::write};
  change_row(table, key, [&](ItemPointerData old) { return table.remove(old); });
  table.close();
}

bool has_record_table() {
  return exists(record_spec);
}

}  // namespace idem::store
