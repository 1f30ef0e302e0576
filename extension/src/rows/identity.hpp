// What makes a row the same row, whichever key a caller found it by.
#pragma once

#include "rows/statement.hpp"

namespace idem::rows {

// The primary key or, without one, the narrowest unique index. Raises 55000 if there is neither.
const UniqueIndex &identity_index(const Table &table);

// The highest table that has a key decides, so that a row has one name by whichever it is reached.
const Table &key_giver(const Table &table);
// The table's own columns in that key.
std::span<const Column *> identity_columns(const Table &table);

// The values' canonical texts, with commas between; "7" for the key {"id": 7}. It is stored.
std::string_view identity_text(std::span<const Parameter> values);

}  // namespace idem::rows
