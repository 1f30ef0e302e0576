// Direct access to an idem table, which costs a fraction of a SQL statement. It maintains b-tree
// indexes on columns, of the kinds in Coverage. Once a DBA adds any other index, a trigger or a
// check constraint, writes go through SQL.
#pragma once

#include "store/query.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup.h"
#include "nodes/lockoptions.h"
#include "utils/rel.h"
}

namespace idem::store {

enum class Form { plain, extended, distributed };

// Which rows an index has: all, or those whose first column IS NOT NULL, or is < 'infinity'.
enum class Coverage { all, not_null, finite };

struct PlainIndex {
  Oid id = InvalidOid;
  AttrNumber first_column = 0;
  Coverage coverage = Coverage::all;
  // Set in a Table's own copy, from the first row that the index takes.
  Relation relation = nullptr;
};

// The indexes that take entries. A table with more is written through SQL.
struct PlainIndexes {
  std::array<PlainIndex, 8> entries{};
  size_t count = 0;

  [[nodiscard]] std::span<PlainIndex> all() { return {entries.data(), count}; }
};

// A table as the install script makes it. Keep each in a static variable: it caches the catalog.
struct TableSpec {
  const char *name;
  std::span<const Oid> column_types;
  // The indexes that scans use.
  std::array<const char *, 6> index_names{};

  struct Cache {
    bool valid = false;
    Oid id = InvalidOid;
    std::array<Oid, 6> index_ids{};
    Form form = Form::plain;
    PlainIndexes indexes{};
    Query insert{nullptr};
    Query update{nullptr};
    Query remove{nullptr};
  } cache{};
};

enum class Access { read, write };

class Table {
 public:
  // Locks the table until the transaction ends. Raises 0A000 unless it is a plain, logged, local
  // table of the expected columns, and 25006 for a write in a read-only transaction.
  Table(TableSpec &spec, Access access);
  // Also makes the rows written so far visible to what follows.
  void close();

  [[nodiscard]] Relation relation() const { return relation_; }
  // `index` is a position in index_names. Close it with NoLock.
  [[nodiscard]] Relation open_index(size_t index) const;

  // The values point into the tuple.
  void read(HeapTuple tuple, std::span<Value> columns) const;

  // Writes need an active snapshot.
  void insert(std::span<const Value> columns);
  // The columns of several rows, one row after the other.
  void insert_all(std::span<const Value> rows);
  // These wait for a concurrent writer, and return false if the row was changed or deleted since
  // it was read, which must have been under the snapshot that is still active.
  bool update(ItemPointerData row, std::span<const Value> columns);
  // With LockWaitSkip, a row that has a concurrent writer is left alone.
  bool remove(ItemPointerData row, LockWaitPolicy wait = LockWaitBlock);
  // As SELECT FOR UPDATE and its weaker forms.
  bool lock(ItemPointerData row, LockTupleMode mode, LockWaitPolicy wait);

 private:
  void add_index_entries(std::span<const Value> columns, ItemPointerData row);

  TableSpec *spec_;
  Relation relation_;
  LOCKMODE lock_mode_;
  bool direct_;
  bool wrote_ = false;
  PlainIndexes indexes_;
};

// Whether Citus has spread the table over its workers. Locks it, so that the answer holds.
bool is_distributed(TableSpec &spec);

// False once the extension has been dropped.
bool exists(const TableSpec &spec);

}  // namespace idem::store
