#include "rows/target.hpp"

extern "C" {
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
}

namespace idem::rows {
namespace {

void add_condition(Statement &sql, const Field &field, const Around &equals) {
  if (field.value.isnull) {
    sql << field.column->quoted << " IS NULL";
  } else {
    sql << equals.before << field << equals.after;
  }
}

[[noreturn]] void fail_wide_key(const Target &target) {
  const char *key = json_text(json_root(target.key_json));
  for (const Field &field : target.key) {
    if (field.value.isnull) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("key %s has a null for column \"%s\"", key, field.column->name.data()),
              errhint("Any number of rows may hold a null, so pass a value."));
    }
  }
  ereport(
      ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
      errmsg("key %s does not name one row of table %s", key, target.table.name),
      errhint("Give every column of a unique index. The table has: %s.", list_keys(target.table)));
  pg_unreachable();
}

}  // namespace

void require_plain_table(Oid table) {
  const char kind = get_rel_relkind(table);
  if (kind == '\0') {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
            errmsg("table with OID %u does not exist", table), errhint("Pass the table's name."));
  }
  if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE) {
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a table", get_rel_name(table)),
            errhint("Pass the table that holds the rows."));
  }
  if (kind == RELKIND_RELATION && has_subclass(table) &&
      find_inheritance_children(table, NoLock) != NIL) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("table \"%s\" has inheritance children", get_rel_name(table)),
            errdetail("Its unique indexes and triggers do not cover their rows."),
            errhint("Pass the child table, or use declarative partitioning."));
  }
}

Target open_table(const Arguments &arguments, LOCKMODE lock) {
  const Oid oid = DatumGetObjectId(arguments.required(0, "tbl"));
  const bool reads_all = pg_class_aclcheck(oid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
  if (!reads_all &&
      pg_attribute_aclcheck_all(oid, GetUserId(), ACL_SELECT, ACLMASK_ANY) != ACLCHECK_OK) {
    aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(oid));
  }
  LockRelationOid(oid, lock);
  require_plain_table(oid);
  Target target{describe(oid)};
  if (!reads_all) {
    target.readable = allocate<bool>(target.table.columns.size());
    for (const Column &column : target.table.columns) {
      target.readable[column.position] =
          pg_attribute_aclcheck(oid, column.number, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
    }
  }
  return target;
}

Target open_row(const Arguments &arguments, Reach reach, LOCKMODE lock) {
  Target target = open_table(arguments, lock);
  target.key_json = arguments.required(1, "key");
  target.key = read_fields(target.table, target.key_json, "key", Purpose::search);
  for (const UniqueIndex &index : target.table.unique_indexes) {
    if (covers(target.key, index)) {
      target.index = &index;
      return target;
    }
  }
  if (reach == Reach::one_row || target.key.empty()) {
    fail_wide_key(target);
  }
  return target;
}

bool covers(Fields fields, const UniqueIndex &index) {
  return std::all_of(index.parts.begin(), index.parts.end(), [&](const IndexPart &part) {
    const Field *field = find_field(fields, part.column);
    return field != nullptr && (!field->value.isnull || index.nulls_are_equal);
  });
}

const char *list_keys(const Table &table) {
  StringInfo list = makeStringInfo();
  for (const UniqueIndex &index : table.unique_indexes) {
    const char *separator = list->len == 0 ? "(" : ", (";
    for (const IndexPart &part : index.parts) {
      appendStringInfo(list, "%s%s", separator, part.column->quoted);
      separator = ", ";
    }
    appendStringInfoChar(list, ')');
  }
  return list->len == 0 ? "none that can serve as a key" : list->data;
}

const char *name_row(const Target &target) {
  return psprintf("Row %s of table %s", json_text(json_root(target.key_json)), target.table.name);
}

// A column that the caller may not read is a NULL, so that the others keep their positions.
void add_columns(Statement &sql, const Target &target) {
  if (target.readable.empty()) {
    sql << "*";
    return;
  }
  for (const Column &column : target.table.columns) {
    sql << (column.position == 0 ? "" : ", ") << (target.can_read(column) ? column.quoted : "NULL");
  }
}

void add_where_key(Statement &sql, const Target &target) {
  const char *joint = " WHERE ";
  for (const Field &field : target.key) {
    bool is_indexed = false;
    for (const IndexPart &part :
         target.index != nullptr ? target.index->parts : std::span<IndexPart>{}) {
      if (part.column == field.column) {
        add_condition(sql << joint, field, part.equals);
        joint = " AND ";
        is_indexed = true;
      }
    }
    if (!is_indexed) {
      add_condition(sql << joint, field, field.column->equals);
      joint = " AND ";
    }
  }
}

void add_where_live(Statement &sql, const Target &target) {
  add_where_key(sql, target);
  if (target.is_soft()) {
    sql << " AND " << target.live_test();
  }
}

void add_conditions(Statement &sql, Fields fields) {
  for (const Field &field : fields) {
    add_condition(sql << " AND ", field, field.column->equals);
  }
}

void add_assignments(Statement &sql, Fields fields, bool first) {
  for (const Field &field : fields) {
    sql << (first ? "" : ", ") << field.column->quoted << " = " << field;
    first = false;
  }
}

}  // namespace idem::rows
