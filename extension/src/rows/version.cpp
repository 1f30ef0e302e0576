#include "rows/version.hpp"

#include "base/function.hpp"
#include "rows/trigger.hpp"

namespace idem::rows {
namespace {

int64 version_in(const Column &column, Value value) {
  return value.isnull ? 0 : integer_of(column.type, value.value);
}

// Starts over at the type's maximum, where an error would leave the row unwritable for ever.
Datum version_after(const Column &column, int64 version) {
  const int64 maximum = column.type == INT8OID   ? PG_INT64_MAX
                        : column.type == INT4OID ? PG_INT32_MAX
                                                 : PG_INT16_MAX;
  const int64 next = version == maximum ? 1 : version + 1;
  return column.type == INT8OID ? Int64GetDatum(next) : Int32GetDatum(static_cast<int32>(next));
}

bool does_version_rise(const Table &table) {
  return table.version_trigger == TRIGGER_FIRES_ALWAYS ||
         table.version_trigger == (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA
                                       ? TRIGGER_FIRES_ON_REPLICA
                                       : TRIGGER_FIRES_ON_ORIGIN);
}

}  // namespace

int64 version_of(const Table &table, Row row) {
  return version_in(*table.version, row[table.version->position]);
}

ExpectedVersion::ExpectedVersion(const Table &table, Value given) : table_{table}, given_{given} {
  if (given.isnull) {
    return;
  }
  if (table.version == nullptr) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("table %s has no version column", table.name),
            errhint("Run SELECT idem_version_enable(%s).", quote_literal_cstr(table.name)));
  }
  if (!does_version_rise(table)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("the trigger that raises the version of table %s does not fire", table.name),
            errhint("Enable trigger idem_version, or reset session_replication_role."));
  }
}

void ExpectedVersion::add_condition(Statement &sql) const {
  if (!given_.isnull) {
    const Column &column = *table_.version;
    sql << (column.not_null ? " AND " : " AND COALESCE(") << column.quoted
        << (column.not_null ? "" : ", 0)") << " OPERATOR(pg_catalog.=) "
        << Parameter{INT8OID, given_};
  }
}

std::optional<Answer> ExpectedVersion::objection(Row row) const {
  if (given_.isnull || version_of(table_, row) == DatumGetInt64(given_.value)) {
    return std::nullopt;
  }
  return Answer{"stale", row,
                psprintf("has version " INT64_FORMAT ", not " INT64_FORMAT, version_of(table_, row),
                         DatumGetInt64(given_.value))};
}

Fields read_changes(const Table &table, Datum changes) {
  const Fields fields = read_fields(table, changes, "changes", Purpose::store);
  if (find_field(fields, table.version) != nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("changes must not name the version column \"%s\"", table.version->name.data()),
            errhint("Leave it out: every update raises it by one."));
  }
  return fields;
}

IDEM_FUNCTION(idem_raise_version) {
  const TriggerData &call = trigger_call(fcinfo, TRIGGER_EVENT_ROW | TRIGGER_EVENT_BEFORE);
  const bool is_update = TRIGGER_FIRED_BY_UPDATE(call.tg_event);
  HeapTuple written = is_update ? call.tg_newtuple : call.tg_trigtuple;
  const TriggerRow before = row_of(call, call.tg_trigtuple);
  // DROP COLUMN ... CASCADE takes the setting and leaves this trigger.
  const Column *column = before.table.version;
  if (column == nullptr || (!is_update && !before[*column].isnull)) {
    return PointerGetDatum(written);
  }
  int number = column->number;
  Value next = value_of(version_after(*column, version_in(*column, before[*column])));
  return PointerGetDatum(
      heap_modify_tuple_by_cols(written, before.descriptor, 1, &number, &next.value, &next.isnull));
}

}  // namespace idem::rows
