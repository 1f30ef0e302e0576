#include "rows/insert_effects.hpp"

#include "base/compat.hpp"
#include "base/privileges.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace idem::rows {
namespace {

// Compiled functions, such as the UUID generators, are taken to be clean.
bool is_written_by_user(Oid function, void * /*context*/) {
  HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
  if (tuple == nullptr) {
    return false;
  }
  const Oid language = reinterpret_cast<Form_pg_proc>(GETSTRUCT(tuple))->prolang;
  ReleaseSysCache(tuple);
  return function >= FirstNormalObjectId && language != ClanguageId &&
         language != INTERNALlanguageId;
}

bool calls_user_function(Node *node, void *context) {
  return node != nullptr && (check_functions_in_node(node, is_written_by_user, context) ||
                             compat::any_child(node, calls_user_function, context));
}

bool has_user_default(const Table &table) {
  Relation relation = relation_open(table.oid, NoLock);
  const bool found =
      std::any_of(table.columns.begin(), table.columns.end(), [&](const Column &column) {
        return calls_user_function(build_column_default(relation, column.number), nullptr);
      });
  relation_close(relation, NoLock);
  return found;
}

// From the catalog, since opening a partition would wait for its lock.
bool has_user_trigger(Oid table) {
  ScanKeyData key;
  ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
              ObjectIdGetDatum(table));
  Relation catalog = relation_open(TriggerRelationId, AccessShareLock);
  SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, nullptr, 1, &key);
  bool found = false;
  while (HeapTuple tuple = found ? nullptr : systable_getnext(scan)) {
    const auto *trigger = reinterpret_cast<Form_pg_trigger>(GETSTRUCT(tuple));
    found = TRIGGER_FOR_BEFORE(trigger->tgtype) && TRIGGER_FOR_INSERT(trigger->tgtype) &&
            get_func_namespace(trigger->tgfoid) != get_namespace_oid(kSchema, false);
  }
  systable_endscan(scan);
  relation_close(catalog, AccessShareLock);
  return found;
}

}  // namespace

bool has_effects_before_insert(const Table &table) {
  if (!table.known_effects_before_insert) {
    bool found = has_user_default(table);
    const List *tree = watch_tree(table, table.oid);
    for (int i = 0; i < list_length(tree); ++i) {
      outdate_with(table, list_nth_oid(tree, i));
      found = found || has_user_trigger(list_nth_oid(tree, i));
    }
    table.known_effects_before_insert = found;
  }
  return *table.known_effects_before_insert;
}

}  // namespace idem::rows
