// idem.record as a plain table of this server.
#pragma once

#include "store/index_scan.hpp"
#include "store/records/record_row.hpp"
#include "store/records/record_table.hpp"

namespace idem::store {

extern TableSpec record_spec;
extern const RecordStore kLocalRecords;

// RecordStore's find_latest and insert for many keys, with the table opened once. It lasts as long
// as the memory context that it was made in.
class RecordBatch {
 public:
  RecordBatch();
  RecordBatch(const RecordBatch &) = delete;
  RecordBatch &operator=(const RecordBatch &) = delete;
  void close();

  Sighting find_latest(const RecordKey &key);
  void insert(std::span<const RecordKey> keys, const Record &record);

 private:
  Table table_;
  SnapshotData dirty_{};
  IndexScan scan_;
};

}  // namespace idem::store
