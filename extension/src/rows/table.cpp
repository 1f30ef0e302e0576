#include "rows/table.hpp"

#include "rows/lineage.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace idem::rows {
namespace {

struct KnownTable {
  Oid oid;
  bool is_current;
  // Null while it is being read, or if reading it failed.
  Table *table;
  MemoryContext memory;
  // A change to one of these outdates it too: a partition takes its settings from its ancestors.
  List *relatives;
};

// At most one entry for each table that exists, like the server's own relation cache.
HTAB *known_tables = nullptr;
bool has_outdated_tables = false;

template <typename Visit>
void for_each_known_table(Visit visit) {
  HASH_SEQ_STATUS scan;
  hash_seq_init(&scan, known_tables);
  while (auto *known = static_cast<KnownTable *>(hash_seq_search(&scan))) {
    visit(*known);
  }
}

void outdate_table(Datum /*argument*/, Oid changed) {
  for_each_known_table([&](KnownTable &known) {
    if (!OidIsValid(changed) || known.oid == changed || list_member_oid(known.relatives, changed)) {
      known.is_current = false;
      has_outdated_tables = true;
    }
  });
}

void outdate_all_tables(Datum argument, int /*cache*/, uint32 /*hash*/) {
  outdate_table(argument, InvalidOid);
}

void start_knowing_tables() {
  HASHCTL control{};
  control.keysize = sizeof(Oid);
  control.entrysize = sizeof(KnownTable);
  known_tables = hash_create("idem tables", 16, &control, HASH_ELEM | HASH_BLOBS);
  CacheRegisterRelcacheCallback(outdate_table, 0);
  // The SQL in a description names objects of these kinds, and a renamed label voids its lineages.
  for (const int cache : {NAMESPACEOID, TYPEOID, PROCOID, OPEROID, COLLOID, ENUMOID}) {
    CacheRegisterSyscacheCallback(cache, outdate_all_tables, 0);
  }
}

// A caller further up the stack may still use one, so its memory lasts out the transaction.
void forget_outdated_tables() {
  has_outdated_tables = false;
  for_each_known_table([](KnownTable &known) {
    if (!known.is_current) {
      MemoryContextSetParent(known.memory, TopTransactionContext);
      hash_search(known_tables, &known.oid, HASH_REMOVE, nullptr);
    }
  });
}

const char *qualified_name(Relation relation) {
  return quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation)),
                                    RelationGetRelationName(relation));
}

void read_columns(Table &table, TupleDesc descriptor) {
  const auto columns = allocate<Column>(descriptor->natts);
  int count = 0;
  for (int i = 0; i < descriptor->natts; ++i) {
    if (const auto *attribute = TupleDescAttr(descriptor, i); !attribute->attisdropped) {
      columns[count] = describe_column(*attribute, count);
      ++count;
    }
  }
  table.columns = columns.first(count);
  table.lineages = allocate<std::span<const Lineage>>(count);
  table.sorted_columns = allocate<const Column *>(count);
  std::transform(table.columns.begin(), table.columns.end(), table.sorted_columns.begin(),
                 [](const Column &column) { return &column; });
  std::sort(table.sorted_columns.begin(), table.sorted_columns.end(),
            [](const Column *a, const Column *b) { return json_order(a->name, b->name); });
}

Table *read_table(Relation relation, const List *ancestors) {
  auto *table = new (palloc(sizeof(Table))) Table{};
  table->memory = CurrentMemoryContext;
  table->oid = RelationGetRelid(relation);
  table->name = qualified_name(relation);
  table->is_partitioned = relation->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
  table->root = ancestors == NIL ? table->oid : llast_oid(ancestors);
  Relation root = relation_open(table->root, AccessShareLock);
  table->root_owner = root->rd_rel->relowner;
  table->root_name = qualified_name(root);
  relation_close(root, AccessShareLock);
  read_columns(*table, RelationGetDescr(relation));
  read_settings(*table, relation, ancestors);
  read_unique_indexes(*table, relation);
  return table;
}

const Table &learn_table(Oid oid) {
  Relation relation = relation_open(oid, NoLock);
  if (auto *known =
          static_cast<KnownTable *>(hash_search(known_tables, &oid, HASH_FIND, nullptr))) {
    known->is_current = false;
    has_outdated_tables = true;
  }
  if (has_outdated_tables) {
    forget_outdated_tables();
  }
  MemoryContext memory =
      AllocSetContextCreate(CacheMemoryContext, "idem table", ALLOCSET_SMALL_SIZES);
  // Entered first, so that a change that arrives while it is read outdates it.
  auto *known = static_cast<KnownTable *>(hash_search(known_tables, &oid, HASH_ENTER, nullptr));
  *known = {oid, true, nullptr, memory, NIL};
  MemoryContext caller = MemoryContextSwitchTo(memory);
  known->relatives = relation->rd_rel->relispartition ? get_partition_ancestors(oid) : NIL;
  known->table = read_table(relation, known->relatives);
  MemoryContextSwitchTo(caller);
  relation_close(relation, NoLock);
  return *known->table;
}

}  // namespace

const Table &describe(Oid table) {
  if (known_tables == nullptr) {
    start_knowing_tables();
  }
  const auto *known =
      static_cast<KnownTable *>(hash_search(known_tables, &table, HASH_FIND, nullptr));
  return known != nullptr && known->is_current && known->table != nullptr ? *known->table
                                                                          : learn_table(table);
}

const Table &lock_and_describe(Oid table) {
  LockRelationOid(table, AccessShareLock);
  return describe(table);
}

void outdate_with(const Table &table, Oid other) {
  auto *known =
      static_cast<KnownTable *>(hash_search(known_tables, &table.oid, HASH_FIND, nullptr));
  if (known != nullptr && known->table == &table) {
    MemoryContext caller = MemoryContextSwitchTo(table.memory);
    known->relatives = list_append_unique_oid(known->relatives, other);
    MemoryContextSwitchTo(caller);
  }
}

List *watch_tree(const Table &table, Oid top) {
  List *watched = NIL;
  for (;;) {
    List *tree = find_all_inheritors(top, NoLock, nullptr);
    if (equal(tree, watched)) {
      return tree;
    }
    for (int i = 0; i < list_length(tree); ++i) {
      if (const Oid member = list_nth_oid(tree, i);
          get_rel_relkind(member) == RELKIND_PARTITIONED_TABLE) {
        outdate_with(table, member);
      }
    }
    watched = tree;
  }
}

const Column *Table::find(std::string_view column) const {
  const auto found = std::lower_bound(
      sorted_columns.begin(), sorted_columns.end(), column,
      [](const Column *known, std::string_view wanted) { return json_order(known->name, wanted); });
  return found != sorted_columns.end() && (*found)->name == column ? *found : nullptr;
}

const Column &Table::column(std::string_view column) const {
  const Column *found = find(column);
  if (found == nullptr) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" of table %s does not exist", c_string(column), name),
            errhint("Write a column's name as it is stored: in its own case, without quotes."));
  }
  return *found;
}

const Column &Table::column(AttrNumber number) const {
  const auto found = std::find_if(columns.begin(), columns.end(),
                                  [&](const Column &known) { return known.number == number; });
  if (found == columns.end()) {
    elog(ERROR, "table %s has no column %d", name, number);
  }
  return *found;
}

}  // namespace idem::rows
