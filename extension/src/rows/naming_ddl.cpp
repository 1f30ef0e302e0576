// Follows the commands that change how rows are named: a new key, a rename, a column's new type.
#include "base/compat.hpp"
#include "rows/ddl.hpp"
#include "rows/identity.hpp"
#include "rows/redrives.hpp"
#include "store/column_ids.hpp"

namespace idem::rows {
namespace {

bool is_in_key(const Table &table, std::string_view column) {
  return !table.unique_indexes.empty() && identity_index(table).has(table.find(column));
}

void follow_renamed_label() {
  Array<store::ColumnPointer> columns;
  for (Row row : look_up("SELECT tbl, number, is_redriven FROM idem.columns_of_altered_type()")) {
    const auto column = columns.add(
        store::ColumnPointer::to(DatumGetObjectId(row[0].value), DatumGetInt16(row[1].value)));
    if (DatumGetBool(row[2].value)) {
      const Table &table = lock_and_describe(column.table());
      if (is_in_key(table, table.column(column.number()).name)) {
        rename_redriven_rows(table, KeyValues::changed);
      }
    }
  }
  if (!columns.empty()) {
    store::void_spellings({columns.begin(), columns.size()});
  }
}

// By ALTER COLUMN ... TYPE ... USING.
bool computes_key_anew(const Node *command, const Table &table) {
  const List *parts =
      IsA(command, AlterTableStmt) ? reinterpret_cast<const AlterTableStmt *>(command)->cmds : NIL;
  for (int i = 0; i < list_length(parts); ++i) {
    const auto *part = static_cast<const AlterTableCmd *>(list_nth(parts, i));
    if (part->subtype == AT_AlterColumnType &&
        reinterpret_cast<const ColumnDef *>(part->def)->raw_default != nullptr &&
        is_in_key(table, part->name)) {
      return true;
    }
  }
  return false;
}

// The command does not say whose index it was, but still has that table's lock.
void follow_dropped_index() {
  for (Row row : look_up("SELECT tbl FROM idem.redriven_tables()")) {
    const Oid table = DatumGetObjectId(row[0].value);
    if (compat::holds_lock(table, AccessExclusiveLock) ||
        compat::holds_lock(table, ShareUpdateExclusiveLock)) {
      rename_redriven_rows(lock_and_describe(table), KeyValues::same);
    }
  }
}

}  // namespace

void follow_names(const EventTriggerData &call) {
  if (IsA(call.parsetree, AlterEnumStmt)) {
    if (reinterpret_cast<const AlterEnumStmt *>(call.parsetree)->oldVal != nullptr) {
      follow_renamed_label();
    }
    return;
  }
  // A restore builds a table's indexes in any order, and brings its schedules along.
  if (call.tag == CMDTAG_CREATE_TABLE || is_restoring()) {
    return;
  }
  if (call.tag == CMDTAG_DROP_INDEX) {
    follow_dropped_index();
    return;
  }
  for (Row row : look_up("SELECT idem.altered_redriven_tables()")) {
    const Table &table = lock_and_describe(DatumGetObjectId(row[0].value));
    rename_redriven_rows(
        table, computes_key_anew(call.parsetree, table) ? KeyValues::changed : KeyValues::same);
  }
}

}  // namespace idem::rows
