// Finds an idem table in the catalog, and learns how it can be written.
#pragma once

#include "store/table.hpp"

namespace idem::store {

// Locks and opens the table, leaving spec.cache current.
Relation open_checked(TableSpec &spec, LOCKMODE mode);

}  // namespace idem::store
