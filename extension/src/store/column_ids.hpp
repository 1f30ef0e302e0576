// idem.column_id: the lasting names of users' columns, under which refs are stored.
#pragma once

#include "base/server.hpp"

namespace idem::store {

// An idem.column_pointer: a table's OID above a column's number. 0 points at nothing.
struct ColumnPointer {
  static constexpr int kNumberBits = 16;

  int64 bits;

  static ColumnPointer to(Oid table, AttrNumber number) {
    return {number == InvalidAttrNumber ? 0 : int64{table} << kNumberBits | uint16(number)};
  }
  [[nodiscard]] Oid table() const { return static_cast<Oid>(bits >> kNumberBits); }
  [[nodiscard]] AttrNumber number() const { return static_cast<AttrNumber>(bits); }
};

// Refs of `column` may have been spent under `id`, for rows that were named by `key`.
struct ColumnId {
  ColumnPointer column;
  int64 id;
  std::span<const ColumnPointer> key;
  std::span<const std::string_view> spellings;
};

// In the order of their ids.
std::span<const ColumnId> find_column_ids(std::span<const ColumnPointer> columns);
void add_column_id(const ColumnId &entry);
void remove_column_id(const ColumnId &entry);
// Empties the spellings of every entry whose key has one of the columns.
void void_spellings(std::span<const ColumnPointer> columns);

}  // namespace idem::store
