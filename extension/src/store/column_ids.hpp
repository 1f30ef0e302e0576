// idem.column_id: the lasting names of users' columns, under which refs are stored.
#pragma once

#include "base/server.hpp"

namespace idem::store {

struct ColumnId {
  int64 id;
  // If not, a rollback takes it away.
  bool is_committed;
};

// The id of the column that an idem.column_pointer points at. Stores `fresh` if it has none.
ColumnId column_id(int64 pointer, int64 fresh);

}  // namespace idem::store
