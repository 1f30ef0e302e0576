#include "store/records/record_table.hpp"

#include "store/records/distributed_record.hpp"
#include "store/records/local_record.hpp"

namespace idem::store {

const Expiry kRecordExpiry{&record_spec, 1, distributed::remove_expired};

const RecordStore &records() {
  static constexpr RecordStore kDistributedRecords{
      [](const RecordKey &key) { return Sighting{distributed::find(key)}; }, distributed::find,
      distributed::put, distributed::put, distributed::remove};
  return is_record_table_distributed() ? kDistributedRecords : kLocalRecords;
}

bool is_record_table_distributed() {
  return is_distributed(record_spec);
}

bool has_record_table() {
  return exists(record_spec);
}

}  // namespace idem::store
