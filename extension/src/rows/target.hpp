// The table and the row that a call is about, and the parts of SQL that all calls share.
#pragma once

#include "base/arguments.hpp"
#include "rows/statement.hpp"

extern "C" {
#include "storage/lockdefs.h"
}

namespace idem::rows {

struct Target {
  const Table &table;
  // By position, the columns that the caller may read; empty if all.
  std::span<bool> readable{};
  Datum key_json = 0;
  Fields key{};
  // The index that makes the key unique, or null for a wider filter.
  const UniqueIndex *index = nullptr;

  [[nodiscard]] bool can_read(const Column &column) const {
    return readable.empty() || readable[column.position];
  }
  [[nodiscard]] bool is_soft() const { return table.marker.column != nullptr; }
  // Deleted rows may share the key.
  [[nodiscard]] bool is_unique_if_live() const {
    return index != nullptr && index->live_test != nullptr;
  }
  [[nodiscard]] const char *live_test() const {
    if (index != nullptr && index->live_test != nullptr) {
      return index->live_test;
    }
    return is_soft() ? table.marker.live_test : "true";
  }
};

// An error unless it is a table, partitioned or not, without inheritance children.
void require_plain_table(Oid table);

// Locks the table of argument 0 against changes to its definition. A lock weaker than the default
// would let a setting change between here and a write.
Target open_table(const Arguments &arguments, LOCKMODE lock = RowExclusiveLock);

enum class Reach { one_row, several_rows };

// As open_table, with the key of argument 1.
Target open_row(const Arguments &arguments, Reach reach = Reach::one_row,
                LOCKMODE lock = RowExclusiveLock);

// Whether the fields hold a value for each of the index's columns that it tells apart.
bool covers(Fields fields, const UniqueIndex &index);

// For hints: "(id), (tenant, email)".
const char *list_keys(const Table &table);

// "the row {"id": 7} of public.orders", capitalized for the start of a detail.
const char *name_row(const Target &target);

// Each of these adds to a statement.
void add_columns(Statement &sql, const Target &target);
// " WHERE <key>"
void add_where_key(Statement &sql, const Target &target);
// " WHERE <key> AND <live>"
void add_where_live(Statement &sql, const Target &target);
// " AND a = $1 AND b IS NULL"
void add_conditions(Statement &sql, Fields fields);
// ", a = $1, b = $2", without the first comma if `first`.
void add_assignments(Statement &sql, Fields fields, bool first);

}  // namespace idem::rows
