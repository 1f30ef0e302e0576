// Removing expired rows from a table that has an index on its expiry.
#pragma once

#include "store/table.hpp"

namespace idem::store {

struct Expiry {
  TableSpec *table;
  // The position in the table's index_names. The index is on the timestamptz alone.
  size_t index;
  // For a table that idem_distribute can spread.
  int64 (*remove_distributed)(TimestampTz until, int64 limit) = nullptr;
};

// Removes up to `limit` rows that expire from `from` to `until`, passing over any that is being
// written, and returns how many. Moves `from` up, so that the next batch skips this one's.
int64 remove_expired(const Expiry &expiry, TimestampTz &from, TimestampTz until, int64 limit);

}  // namespace idem::store
