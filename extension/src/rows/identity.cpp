#include "rows/identity.hpp"

#include "base/function.hpp"
#include "store/column_ids.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "utils/varlena.h"
}

namespace idem::rows {

const UniqueIndex &identity_index(const Table &table) {
  if (table.unique_indexes.empty()) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table %s has no key to name its rows by", table.name),
            errhint("Add a primary key."));
  }
  return table.unique_indexes.front();
}

const Table &key_giver(const Table &table) {
  const List *ancestors = table.root == table.oid ? NIL : get_partition_ancestors(table.oid);
  for (int i = list_length(ancestors) - 1; ancestors != NIL && i >= 0; --i) {
    if (const Table &above = lock_and_describe(list_nth_oid(ancestors, i));
        !above.unique_indexes.empty()) {
      return above;
    }
  }
  return table;
}

std::span<const Column *> identity_columns(const Table &table) {
  if (table.known_identity.empty()) {
    const std::span<IndexPart> parts = identity_index(key_giver(table)).parts;
    MemoryContext caller = MemoryContextSwitchTo(table.memory);
    const auto key = allocate<const Column *>(parts.size());
    MemoryContextSwitchTo(caller);
    std::transform(parts.begin(), parts.end(), key.begin(),
                   [&](const IndexPart &part) { return &table.column(part.column->name); });
    table.known_identity = key;
  }
  return table.known_identity;
}

std::string_view identity_text(std::span<const Parameter> values) {
  StringInfoData text;
  initStringInfo(&text);
  for (const auto &[type, value] : values) {
    if (value.isnull) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("row has a null in the unique index that stands in for its primary key"),
              errhint("Add a primary key to the table."));
    }
    if (&type != &values.front().type) {
      appendStringInfoChar(&text, ',');
    }
    for (const char c : std::string_view{canonical_text(type, value.value)}) {
      if (values.size() > 1 && (c == ',' || c == '\\')) {
        appendStringInfoChar(&text, '\\');
      }
      appendStringInfoCharMacro(&text, c);
    }
  }
  return {text.data, static_cast<size_t>(text.len)};
}

// Like regclass, a pointer is dumped as a name. Unlike it, one whose table was dropped or left out
// of the dump restores as nothing, where regclass would fail or point at a stranger.
IDEM_FUNCTION(idem_column_pointer_out) {
  const store::ColumnPointer pointer{PG_GETARG_INT64(0)};
  const Oid table = pointer.table();
  const char *column = get_attname(table, pointer.number(), true);
  const char *relation = get_rel_name(table);
  const char *schema = get_namespace_name(get_rel_namespace(table));
  if (column == nullptr || relation == nullptr || schema == nullptr ||
      isAnyTempNamespace(get_rel_namespace(table))) {
    PG_RETURN_CSTRING(pstrdup("-"));
  }
  PG_RETURN_CSTRING(
      psprintf("%s.%s", quote_qualified_identifier(schema, relation), quote_identifier(column)));
}

IDEM_FUNCTION(idem_column_pointer_in) {
  List *names = NIL;
  if (!SplitIdentifierString(pstrdup(PG_GETARG_CSTRING(0)), '.', &names) ||
      list_length(names) != 3) {
    PG_RETURN_INT64(0);
  }
  const auto name = [&](int position) { return static_cast<char *>(list_nth(names, position)); };
  const Oid table = get_relname_relid(name(1), get_namespace_oid(name(0), true));
  PG_RETURN_INT64(store::ColumnPointer::to(table, get_attnum(table, name(2))).bits);
}

}  // namespace idem::rows
