// Reads and writes of idem.record. They go by the latest state, not the transaction's snapshot.
#pragma once

#include "store/expiry.hpp"
#include "store/records/record.hpp"

namespace idem::store {

struct Sighting {
  // The committed record, or this transaction's own. It may have expired.
  std::optional<StoredRecord> stored;
  // Another transaction that has written the key and is still open.
  TransactionId writer = InvalidTransactionId;
};

struct RecordStore {
  // Without the key's lock, a concurrent update can hide the record from this read.
  Sighting (*find_latest)(const RecordKey &key);
  // Needs no lock, but says nothing of uncommitted writers.
  std::optional<StoredRecord> (*find_committed)(const RecordKey &key);

  // These need the key's lock, and no uncommitted writer.
  void (*insert)(const RecordKey &key, const Record &record);
  // Inserts if the purge has taken the row meanwhile.
  void (*replace)(const RecordKey &key, const Record &record);
  void (*remove)(const RecordKey &key);
};

// The table's form: local, or spread by Citus.
const RecordStore &records();

// Locks the table, so that the answer holds until the transaction ends.
bool is_record_table_distributed();

// False once the extension has been dropped.
bool has_record_table();

extern const Expiry kRecordExpiry;

}  // namespace idem::store
