// What an INSERT does before it finds that its key is taken.
#pragma once

#include "rows/table.hpp"

namespace idem::rows {

// Whether a BEFORE trigger or a default may write, or fail, even if no row is inserted.
bool has_effects_before_insert(const Table &table);

}  // namespace idem::rows
