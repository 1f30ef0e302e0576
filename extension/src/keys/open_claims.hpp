// The claims that this transaction has made. A claim starts as a lock and a draft in memory, so a
// request that finishes in one transaction writes its row once. One that is still open at COMMIT
// or PREPARE TRANSACTION is written then.
#pragma once

#include "keys/slot.hpp"

namespace idem::keys {

// The key of a request; cheap for the one claimed last.
RecordKey request_key(std::string_view scope, std::string_view key);

// Makes `draft`, whose status is open, this transaction's claim. Takes over the slot's lock.
void open_claim(Slot &slot, const Record &draft);

// An open claim, ready to be changed: end with save_holding, or leave its slot.
struct Holding {
  Slot slot;
  Record record;
};

// The key's claim, if this transaction made it and it is still open.
std::optional<Holding> own_holding(const RecordKey &key);
bool is_own_claim(const RecordKey &key);

void save_holding(Holding &holding);

// Drops this transaction's claim, if any. False if a savepoint could bring it back.
bool drop_claim(const RecordKey &key);

// Starts a lease of this length now. The record is kept for its ttl from the lease's end.
void start_lease(Record &record, Duration length);

}  // namespace idem::keys
