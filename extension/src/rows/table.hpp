// What a backend knows of a user's table: its columns, unique indexes and settings.
#pragma once

#include "base/clock.hpp"
#include "rows/column.hpp"

extern "C" {
#include "utils/relcache.h"
}

namespace idem::rows {

struct Lineage;
struct Machine;

// The column that tells live rows from soft-deleted ones.
struct Marker {
  enum class Kind { timestamp, boolean, coded };

  const Column *column = nullptr;
  Kind kind = Kind::timestamp;
  // Only when coded.
  const char *live_code = nullptr;
  // SQL: a condition, and two values to assign.
  const char *live_test = nullptr;
  const char *live_value = nullptr;
  const char *deleted_value = nullptr;

  [[nodiscard]] bool is_live(Value value) const;
};

struct IndexPart {
  const Column *column;
  // SQL for the column or expression, as ON CONFLICT takes it.
  const char *element;
  Around equals;
};

// A valid unique index that can find a row from its columns' values.
struct UniqueIndex {
  std::span<IndexPart> parts;
  bool is_primary;
  bool is_deferrable;
  bool nulls_are_equal;
  // Set if it covers live rows only: the test for them, in the form that lets a plan use it.
  const char *live_test;
  // SQL for its whole predicate.
  const char *predicate;

  [[nodiscard]] bool has(const Column *column) const {
    return std::any_of(parts.begin(), parts.end(),
                       [&](const IndexPart &part) { return part.column == column; });
  }
};

struct Redrive {
  const Column *column;
  const char *id;
  const char *state;
  const char *topic;
  Duration after;
};

struct Table {
  Oid oid;
  // The top of its partition tree, or itself.
  Oid root;
  Oid root_owner;
  // Qualified and quoted.
  const char *name;
  const char *root_name;
  bool is_partitioned;
  bool has_deferrable_index;
  // In the table's order, and in json_order of their names.
  std::span<Column> columns;
  std::span<const Column *> sorted_columns;
  // The primary key first, and those over live rows last.
  std::span<UniqueIndex> unique_indexes;

  const Column *version;
  // pg_trigger.tgenabled of the trigger that raises the version.
  char version_trigger;
  Marker marker;
  std::span<Machine> machines;
  std::span<Redrive> redrives;

  // By column position; empty until lineages_of first needs them.
  std::span<std::span<const Lineage>> lineages;
  // Empty until identity_columns and has_effects_before_insert first need them.
  mutable std::span<const Column *> known_identity;
  mutable std::optional<bool> known_effects_before_insert;
  // Lasts as long as the description.
  MemoryContext memory;

  [[nodiscard]] const Column *find(std::string_view column) const;
  // Raises 42703.
  [[nodiscard]] const Column &column(std::string_view column) const;
  [[nodiscard]] const Column &column(AttrNumber number) const;
};

// The caller holds a lock on the table. The result stays good until the transaction ends.
const Table &describe(Oid table);
// For a caller that has no lock yet. It takes the weakest.
const Table &lock_and_describe(Oid table);

// Has the table described afresh once `other` changes.
void outdate_with(const Table &table, Oid other);
// Lists the partition tree under `top`, and has the table described afresh once that tree changes.
List *watch_tree(const Table &table, Oid top);

// The parts of describe that have files of their own.
void read_settings(Table &table, Relation relation, const List *ancestors);
void read_unique_indexes(Table &table, Relation relation);

// `live` and `deleted` are null unless the marker is coded.
Marker describe_marker(const Column &column, const char *live, const char *deleted);

}  // namespace idem::rows
