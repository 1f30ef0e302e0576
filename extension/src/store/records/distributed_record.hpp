// idem.record once idem_distribute has spread it over a Citus cluster.
//
// The coordinator cannot see a worker's uncommitted rows, and its locks do not outlast a commit
// that a worker has yet to finish. So a key is held by its row alone: the row is locked, or a
// placeholder is inserted, before anything is decided.
#pragma once

#include "store/records/record.hpp"

namespace idem::store::distributed {

// The committed record, or this transaction's own. Waits for nobody.
std::optional<StoredRecord> find(const RecordKey &key);

// Waits for the key's holder, then holds the key until this subtransaction's work ends.
std::optional<StoredRecord> hold(const RecordKey &key);

void put(const RecordKey &key, const Record &record);
void remove(const RecordKey &key);

int64 remove_expired(TimestampTz until, int64 limit);

}  // namespace idem::store::distributed
