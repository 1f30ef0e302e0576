// The names under which a column's refs are stored.
//
// A lineage is an id that outlasts renames and a dump and restore, and the key that named the rows
// while it was in use. A new key starts another, and an attached partition brings its own. Each
// partition keeps a copy of those that cover its rows, and takes them along when it is detached.
#pragma once

#include "rows/table.hpp"

namespace idem::rows {

struct Lineage {
  int64 id;
  std::span<const Column *> key;
  // An oid[] of the partitions whose rows it covers, or null for all. A key that was unique in one
  // partition may name a stranger in the next.
  Value partitions;
};

// Refs are spent under the first. The transaction must be able to write. Raises 55000 if the table
// has no key, or if an earlier one has lost a column or changed its spelling.
std::span<const Lineage> lineages_of(const Table &table, const Column &column);

}  // namespace idem::rows
