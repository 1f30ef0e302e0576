// Autovacuum comes once a minute at most. With a ttl that short, a table would hold more dead rows
// than live ones, so the purge vacuums it.
#pragma once

#include "store/table.hpp"

namespace idem::store {

// What one sweep did to a table.
struct Removal {
  int64 rows = 0;
  // The next transaction id when the sweep began.
  TransactionId began_at = InvalidTransactionId;
};

// Vacuums the table if it is small and the removal alone would call for autovacuum. This ends the
// transaction and starts another, with no active snapshot, so call it only from a worker's top
// level.
void vacuum_after(TableSpec &spec, const Removal &removal);

}  // namespace idem::store
