#include "store/records/local_record.hpp"

extern "C" {
#include "access/htup_details.h"
}

namespace idem::store {

TableSpec record_spec{"record", record_row::kTypes, {"record_pkey", "record_expires_at_idx"}};

namespace {

constexpr size_t kByDigest = 0;

struct Version {
  // A copy, or null.
  HeapTuple tuple = nullptr;
  TransactionId writer = InvalidTransactionId;
};

// A dirty snapshot shows both sides of an uncommitted update, and names the open transaction that
// wrote (xmin) or is removing (xmax) the tuple that it last returned. An MVCC one shows one tuple.
Version find_version(IndexScan &scan, const RecordKey &key, const SnapshotData &snapshot) {
  const bool dirty = snapshot.snapshot_type == SNAPSHOT_DIRTY;
  Version version;
  for (scan.seek({uuid_is(1, key.digest.datum())}); HeapTuple tuple = scan.next();) {
    if (dirty && TransactionIdIsValid(snapshot.xmin)) {
      version.writer = snapshot.xmin;
      continue;
    }
    version.tuple = heap_copytuple(tuple);
    if (!dirty || !TransactionIdIsValid(snapshot.xmax)) {
      // Nothing is replacing it, so a writer seen earlier in the scan has ended.
      break;
    }
  }
  return version;
}

Version find_version(const Table &table, const RecordKey &key, Snapshot snapshot) {
  IndexScan scan{table, kByDigest, snapshot};
  const Version version = find_version(scan, key, *snapshot);
  scan.end();
  return version;
}

Version find_dirty_version(const Table &table, const RecordKey &key) {
  SnapshotData dirty{};
  InitDirtySnapshot(dirty);
  return find_version(table, key, &dirty);
}

Sighting sighting_of(const Table &table, const RecordKey &key, Version version) {
  if (version.tuple == nullptr) {
    return {std::nullopt, version.writer};
  }
  record_row::Row row;
  table.read(version.tuple, row);
  return {
      StoredRecord{record_row::to_record(key, row), HeapTupleHeaderGetXmin(version.tuple->t_data)},
      version.writer};
}

// Finds the row afresh: a remembered position may be another key's after a purge and a vacuum.
// Returns false if there is no row to change.
template <typename Change>
bool change_row(const Table &table, const RecordKey &key, Change change) {
  while (HeapTuple tuple = find_dirty_version(table, key).tuple) {
    if (change(tuple->t_self)) {
      return true;
    }
  }
  return false;
}

Sighting find_latest_locally(const RecordKey &key) {
  Table table{record_spec, Access::read};
  const Sighting sighting = sighting_of(table, key, find_dirty_version(table, key));
  table.close();
  return sighting;
}

std::optional<StoredRecord> find_committed_locally(const RecordKey &key) {
  Table table{record_spec, Access::read};
  PushActiveSnapshot(GetLatestSnapshot());
  const Sighting sighting = sighting_of(table, key, find_version(table, key, GetActiveSnapshot()));
  PopActiveSnapshot();
  table.close();
  return sighting.stored;
}

void insert_locally(const RecordKey &key, const Record &record) {
  Table table{record_spec, Access::write};
  table.insert(record_row::from_record(key, record));
  table.close();
}

void replace_locally(const RecordKey &key, const Record &record) {
  Table table{record_spec, Access::write};
  const record_row::Row row = record_row::from_record(key, record);
  if (!change_row(table, key, [&](ItemPointerData old) { return table.update(old, row); })) {
    table.insert(row);
  }
  table.close();
}

void remove_locally(const RecordKey &key) {
  Table table{record_spec, Access::write};
  change_row(table, key, [&](ItemPointerData old) { return table.remove(old); });
  table.close();
}

}  // namespace

const RecordStore kLocalRecords{find_latest_locally, find_committed_locally, insert_locally,
                                replace_locally, remove_locally};

RecordBatch::RecordBatch() : table_{record_spec, Access::write}, scan_{table_, kByDigest, &dirty_} {
  InitDirtySnapshot(dirty_);
}

void RecordBatch::close() {
  scan_.end();
  table_.close();
}

Sighting RecordBatch::find_latest(const RecordKey &key) {
  const Version version = find_version(scan_, key, dirty_);
  scan_.pause();
  return sighting_of(table_, key, version);
}

void RecordBatch::insert(std::span<const RecordKey> keys, const Record &record) {
  auto *rows = static_cast<record_row::Row *>(palloc(keys.size() * sizeof(record_row::Row)));
  std::transform(keys.begin(), keys.end(), rows,
                 [&](const RecordKey &key) { return record_row::from_record(key, record); });
  table_.insert_all({rows->data(), keys.size() * rows->size()});
}

}  // namespace idem::store
