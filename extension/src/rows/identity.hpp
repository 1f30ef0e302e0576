// What makes a row the same row, whichever key a caller found it by.
#pragma once

#include "rows/statement.hpp"

namespace idem::rows {

// The primary key or, without one, the narrowest unique index. Raises 55000 if there is neither.
const UniqueIndex &identity_index(const Table &table);

// The values' canonical texts, with commas between; "7" for the key {"id": 7}. It is stored.
std::string_view identity_text(std::span<const Parameter> values);

// `value_in(column)` reads the row.
template <typename Read>
std::string_view identity_of(const Table &table, Read value_in) {
  const std::span<IndexPart> parts = identity_index(table).parts;
  const auto values = allocate<Parameter>(parts.size());
  std::transform(parts.begin(), parts.end(), values.begin(), [&](const IndexPart &part) {
    return Parameter{part.column->type, value_in(*part.column)};
  });
  return identity_text(values);
}

}  // namespace idem::rows
