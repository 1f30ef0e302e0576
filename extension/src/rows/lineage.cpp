#include "rows/lineage.hpp"

#include "base/arguments.hpp"
#include "base/digest.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "rows/identity.hpp"
#include "rows/spelling.hpp"
#include "rows/target.hpp"
#include "store/column_ids.hpp"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/inval.h"
}

namespace idem::rows {
namespace {

using store::ColumnId;
using store::ColumnPointer;
using KeyColumns = std::span<const Column *>;

// A lineage as a whole partition tree has it.
struct TreeLineage {
  int64 id;
  // Columns of the table that the call names.
  KeyColumns key;
  // The tables that have a copy of it.
  List *holders = NIL;
  // It covers every row of the tree.
  bool is_shared = false;
  // The holders whose copy knows all of the key's present spellings.
  List *informed = NIL;
};

ColumnPointer pointer_into(Oid table, const Column &column) {
  return ColumnPointer::to(table, get_attnum(table, column.name.data()));
}

std::span<const ColumnId> stored_ids(const List *tree, const Column &column) {
  const auto pointers = allocate<ColumnPointer>(list_length(tree));
  for (int i = 0; i < list_length(tree); ++i) {
    pointers[i] = pointer_into(list_nth_oid(tree, i), column);
  }
  // A partition that is being dropped gives 0, which is also what a restore makes of a lost table.
  const auto end = std::remove_if(pointers.begin(), pointers.end(),
                                  [](ColumnPointer pointer) { return pointer.bits == 0; });
  return store::find_column_ids({pointers.begin(), end});
}

// A column that was dropped is null.
KeyColumns stored_key(const Table &table, const ColumnId &stored) {
  const auto key = allocate<const Column *>(stored.key.size());
  std::transform(stored.key.begin(), stored.key.end(), key.begin(), [&](ColumnPointer pointer) {
    const char *name = get_attname(pointer.table(), pointer.number(), true);
    return name != nullptr ? table.find(name) : nullptr;
  });
  return key;
}

bool includes(KeyColumns key, const Column *column) {
  return std::find(key.begin(), key.end(), column) != key.end();
}

// Whether the refs that were spent under an entry can still be found.
bool is_intact(KeyColumns key, const ColumnId &stored) {
  return !includes(key, nullptr) && keeps_names(spellings_of(key), stored.spellings);
}

[[noreturn]] void fail_lost_key(const Table &table, const Column &column, KeyColumns key) {
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("cannot tell which refs were spent on column \"%s\" of table %s",
                 column.name.data(), table.name),
          errdetail("Some were spent under a key that has since %s.",
                    includes(key, nullptr) ? "lost a column"
                                           : "changed a column's type or an enum's label"),
          errhint("Once none of those calls can be retried, run idem_forget_lost_refs(%s).",
                  quote_literal_cstr(table.root_name)));
  pg_unreachable();
}

// Transactions that start a lineage at the same time agree without waiting for each other. The
// cluster and the database are in it so that it differs from the ids that a restore brought.
int64 first_id(Oid root, const Column &column, KeyColumns key) {
  const uint64 cluster = GetSystemIdentifier();
  Hasher hasher;
  hasher.add_count(cluster >> 32U).add_count(static_cast<uint32>(cluster));
  hasher.add_count(MyDatabaseId).add_count(root).add_count(pointer_into(root, column).number());
  for (const Column *part : key) {
    hasher.add_count(pointer_into(root, *part).number());
  }
  int64 id = 0;
  memcpy(&id, hasher.finish().bytes.data(), sizeof id);
  return id;
}

// The current one comes first.
Array<TreeLineage> read_tree_lineages(const Table &table, const Column &column, const List *tree) {
  const Table &giver = key_giver(table);
  const KeyColumns key = identity_columns(table);
  Array<TreeLineage> lineages;
  for (const ColumnId &stored : stored_ids(tree, column)) {
    const KeyColumns own = stored_key(table, stored);
    if (!is_intact(own, stored)) {
      fail_lost_key(table, column, own);
    }
    if (lineages.empty() || lineages.back().id != stored.id) {
      lineages.add({stored.id, own});
    }
    TreeLineage &lineage = lineages.back();
    if (std::ranges::equal(stored.spellings, spellings_of(lineage.key))) {
      lineage.informed = lappend_oid(lineage.informed, stored.column.table());
    }
    lineage.holders = lappend_oid(lineage.holders, stored.column.table());
    lineage.is_shared |=
        stored.column.table() == table.root ||
        (giver.oid == table.root && std::all_of(key.begin(), key.end(), [&](const Column *part) {
           return includes(lineage.key, part);
         }));
  }
  TreeLineage *current = std::find_if(lineages.begin(), lineages.end(), [&](const auto &lineage) {
    return lineage.is_shared &&
           std::equal(key.begin(), key.end(), lineage.key.begin(), lineage.key.end());
  });
  if (current == lineages.end()) {
    current = &lineages.add({first_id(table.root, column, key), key, NIL, true});
  }
  std::swap(lineages[0], *current);
  return lineages;
}

List *tables_under(const List *holders) {
  List *tables = NIL;
  for (int i = 0; i < list_length(holders); ++i) {
    tables = list_concat_unique_oid(tables,
                                    find_all_inheritors(list_nth_oid(holders, i), NoLock, nullptr));
  }
  return tables;
}

void copy_lineage(const TreeLineage &lineage, const Column &column, const List *tables, Oid root) {
  const auto key = allocate<ColumnPointer>(lineage.key.size());
  for (int i = 0; i < list_length(tables); ++i) {
    const Oid holder = list_nth_oid(tables, i);
    std::transform(lineage.key.begin(), lineage.key.end(), key.begin(),
                   [&](const Column *part) { return pointer_into(holder, *part); });
    store::add_column_id(
        {pointer_into(holder, column), lineage.id, key, spellings_of(lineage.key)});
  }
  if (tables != NIL) {
    // Others learn of the copies at commit, and this session forgets them at a rollback.
    CacheInvalidateRelcacheByRelid(root);
    CommandCounterIncrement();
  }
}

// In the description's memory.
Lineage kept_lineage(const Table &table, const TreeLineage &lineage, const List *covered) {
  MemoryContext caller = MemoryContextSwitchTo(table.memory);
  Lineage kept{lineage.id, allocate<const Column *>(lineage.key.size()), kNull};
  std::copy(lineage.key.begin(), lineage.key.end(), kept.key.begin());
  if (!lineage.is_shared && !list_member_oid(covered, table.oid)) {
    ArrayBuildState *oids = initArrayResult(OIDOID, caller, false);
    for (int i = 0; i < list_length(covered); ++i) {
      accumArrayResult(oids, ObjectIdGetDatum(list_nth_oid(covered, i)), false, OIDOID, caller);
    }
    kept.partitions = value_of(makeArrayResult(oids, table.memory));
  }
  MemoryContextSwitchTo(caller);
  return kept;
}

}  // namespace

std::span<const Lineage> lineages_of(const Table &table, const Column &column) {
  std::span<const Lineage> &known = table.lineages[column.position];
  if (!known.empty()) {
    return known;
  }
  const List *tree = watch_tree(table, table.root);
  const Array<TreeLineage> found = read_tree_lineages(table, column, tree);
  auto *kept =
      static_cast<Lineage *>(MemoryContextAlloc(table.memory, found.size() * sizeof(Lineage)));
  size_t count = 0;
  for (const TreeLineage &lineage : found) {
    const List *covered = lineage.is_shared ? tree : tables_under(lineage.holders);
    copy_lineage(lineage, column, list_difference_oid(covered, lineage.informed), table.root);
    if (lineage.is_shared || table.is_partitioned || list_member_oid(covered, table.oid)) {
      kept[count++] = kept_lineage(table, lineage, covered);
    }
  }
  known = {kept, count};
  return known;
}

IDEM_FUNCTION(idem_forget_lost_refs) {
  const Oid oid = DatumGetObjectId(Arguments{fcinfo}.required(0, "tbl"));
  LockRelationOid(oid, AccessShareLock);
  require_plain_table(oid);
  const Table &table = describe(oid);
  if (!has_privs_of_role(GetUserId(), table.root_owner)) {
    aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table.root));
  }
  require_writable("forget refs");
  const List *tree = find_all_inheritors(table.root, AccessShareLock, nullptr);
  bool has_forgotten = false;
  for (const Column &column : table.columns) {
    for (const ColumnId &stored : stored_ids(tree, column)) {
      const KeyColumns key = stored_key(table, stored);
      if (is_intact(key, stored)) {
        continue;
      }
      store::remove_column_id(stored);
      // Rows that are spelled as before keep their refs.
      if (!includes(key, nullptr)) {
        store::add_column_id({stored.column, stored.id, stored.key, spellings_of(key)});
      }
      has_forgotten = true;
    }
  }
  PG_RETURN_BOOL(has_forgotten);
}

}  // namespace idem::rows
