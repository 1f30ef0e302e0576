#include "store/table_catalog.hpp"

#include "base/privileges.hpp"
#include "store/held_locks.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "storage/sinval.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
}

namespace idem::store {
namespace {

List *known_tables = NIL;

void invalidate_tables(Datum /*argument*/, Oid relation) {
  for (int i = 0; i < list_length(known_tables); ++i) {
    TableSpec::Cache &cache = static_cast<TableSpec *>(list_nth(known_tables, i))->cache;
    if (!OidIsValid(relation) || relation == cache.id) {
      cache.valid = false;
    }
  }
}

void watch(TableSpec &spec) {
  if (known_tables == NIL) {
    CacheRegisterRelcacheCallback(invalidate_tables, 0);
  }
  MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
  known_tables = list_append_unique_ptr(known_tables, &spec);
  MemoryContextSwitchTo(caller);
}

[[noreturn]] void refuse_table(const TableSpec &spec, const char *reason) {
  ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
          errmsg("cannot use table \"%s.%s\"", kSchema, spec.name), errdetail("%s", reason),
          errhint("Put the table back as CREATE EXTENSION made it."));
  pg_unreachable();
}

bool has_expected_columns(const TableSpec &spec, TupleDesc descriptor) {
  int position = 0;
  return static_cast<size_t>(descriptor->natts) == spec.column_types.size() &&
         std::all_of(spec.column_types.begin(), spec.column_types.end(), [&](Oid type) {
           return TupleDescAttr(descriptor, position++)->atttypid == type;
         });
}

// Citus leaves an empty local table in the place of one that it manages, and gives each worker
// tables of its own. Direct access to either would find no key, lock or event.
bool is_spread_by_citus(const TableSpec &spec, Oid table) {
  if (!OidIsValid(get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE))) {
    return false;
  }
  static Query query{
      "SELECT (SELECT groupid <> 0 FROM pg_dist_local_group),"
      " (SELECT partmethod FROM pg_dist_partition WHERE logicalrelid::oid = $1)",
      {OIDOID}};
  const Rows facts = run(query, {value_of(ObjectIdGetDatum(table))});
  if (DatumGetBool(facts.at(0, 0).value)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot use table \"%s.%s\" on a Citus worker", kSchema, spec.name),
            errhint("Connect to the coordinator."));
  }
  const Value method = facts.at(0, 1);
  if (!method.isnull && DatumGetChar(method.value) != 'h') {
    refuse_table(spec, "Citus manages it, so it is not a plain, local table.");
  }
  return !method.isnull;
}

std::optional<Coverage> coverage_of(Relation index) {
  const List *predicate = RelationGetIndexPredicate(index);
  if (list_length(predicate) != 1) {
    return predicate == NIL ? std::optional{Coverage::all} : std::nullopt;
  }
  const auto is_first_column = [index](const void *node) {
    return IsA(node, Var) &&
           static_cast<const Var *>(node)->varattno == index->rd_index->indkey.values[0];
  };
  const auto is_infinity = [](const void *node) {
    const auto *constant = static_cast<const Const *>(node);
    return IsA(node, Const) && !constant->constisnull &&
           DatumGetTimestampTz(constant->constvalue) == DT_NOEND;
  };
  const void *test = linitial(predicate);
  if (const auto *null_test = static_cast<const NullTest *>(test);
      IsA(test, NullTest) && null_test->nulltesttype == IS_NOT_NULL &&
      is_first_column(null_test->arg)) {
    return Coverage::not_null;
  }
  if (const auto *comparison = static_cast<const OpExpr *>(test);
      IsA(test, OpExpr) && comparison->opfuncid == F_TIMESTAMPTZ_LT &&
      is_first_column(linitial(comparison->args)) && is_infinity(lsecond(comparison->args))) {
    return Coverage::finite;
  }
  return std::nullopt;
}

// Empty unless all of the table's indexes are plain.
std::optional<PlainIndexes> plain_indexes_of(Relation relation) {
  const List *ids = RelationGetIndexList(relation);
  PlainIndexes indexes;
  bool plain = static_cast<size_t>(list_length(ids)) <= indexes.entries.size();
  for (int i = 0; plain && i < list_length(ids); ++i) {
    Relation index = index_open(list_nth_oid(ids, i), AccessShareLock);
    const std::optional<Coverage> coverage = coverage_of(index);
    const FormData_pg_index &entry = *index->rd_index;
    plain = coverage && index->rd_rel->relam == BTREE_AM_OID && !entry.indisexclusion &&
            RelationGetIndexExpressions(index) == NIL;
    if (plain && entry.indisready) {
      indexes.entries[indexes.count++] = {entry.indexrelid, entry.indkey.values[0], *coverage};
    }
    index_close(index, AccessShareLock);
  }
  return plain ? std::optional{indexes} : std::nullopt;
}

// Also lists the indexes of a plain table.
Form form_of(TableSpec &spec, Relation relation) {
  const FormData_pg_class &entry = *relation->rd_rel;
  if (entry.relkind != RELKIND_RELATION || entry.relam != HEAP_TABLE_AM_OID ||
      entry.relispartition || find_inheritance_children(entry.oid, NoLock) != NIL) {
    refuse_table(spec, "It is not a plain, local table.");
  }
  if (entry.relpersistence != RELPERSISTENCE_PERMANENT) {
    refuse_table(spec, "It is unlogged, so a crash would empty it.");
  }
  if (!has_expected_columns(spec, RelationGetDescr(relation))) {
    refuse_table(spec, "Its columns are not those that this version of the extension makes.");
  }
  // The purge is a superuser, and would run the deferred triggers of anyone's table of this name.
  if (getExtensionOfObject(RelationRelationId, entry.oid) != get_extension_oid("idem", false)) {
    refuse_table(spec, "It does not belong to the extension.");
  }
  if (is_spread_by_citus(spec, entry.oid)) {
    return Form::distributed;
  }
  const std::optional<PlainIndexes> indexes = plain_indexes_of(relation);
  if (!indexes || relation->trigdesc != nullptr || entry.relchecks > 0) {
    return Form::extended;
  }
  spec.cache.indexes = *indexes;
  return Form::plain;
}

void find_indexes(TableSpec &spec, Relation relation) {
  for (size_t i = 0; i < spec.index_names.size() && spec.index_names[i] != nullptr; ++i) {
    const Oid id = get_relname_relid(spec.index_names[i], RelationGetNamespace(relation));
    if (!list_member_oid(RelationGetIndexList(relation), id) || !get_index_isvalid(id)) {
      refuse_table(spec, psprintf("Its index \"%s\" is missing or invalid.", spec.index_names[i]));
    }
    spec.cache.index_ids[i] = id;
  }
}

Oid find_table(const TableSpec &spec, LOCKMODE mode) {
  RangeVar *name = makeRangeVar(pstrdup(kSchema), pstrdup(spec.name), -1);
  return RangeVarGetRelid(name, mode, false);
}

}  // namespace

Relation open_checked(TableSpec &spec, LOCKMODE mode) {
  TableSpec::Cache &cache = spec.cache;
  if (cache.valid) {
    // Locking takes in the invalidations of whoever held the table before.
    hold_lock(cache.id, mode);
    if (cache.valid) {
      return relation_open(cache.id, NoLock);
    }
  }
  watch(spec);
  cache.id = find_table(spec, mode);
  Relation relation = relation_open(cache.id, NoLock);
  uint64 changes_before = 0;
  do {
    changes_before = SharedInvalidMessageCounter;
    cache.form = form_of(spec, relation);
    find_indexes(spec, relation);
  } while (SharedInvalidMessageCounter != changes_before);
  cache.valid = true;
  return relation;
}

bool is_distributed(TableSpec &spec) {
  if (spec.cache.valid) {
    hold_lock(spec.cache.id, AccessShareLock);
  }
  if (!spec.cache.valid) {
    relation_close(open_checked(spec, AccessShareLock), NoLock);
  }
  return spec.cache.form == Form::distributed;
}

bool exists(const TableSpec &spec) {
  return spec.cache.valid ||
         OidIsValid(get_relname_relid(spec.name, get_namespace_oid(kSchema, true)));
}

}  // namespace idem::store
