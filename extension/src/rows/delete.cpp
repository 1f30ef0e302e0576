// idem_delete and idem_restore.
#include "base/attempt.hpp"
#include "base/function.hpp"
#include "rows/guard.hpp"
#include "rows/version.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/partition.h"
}

namespace idem::rows {
namespace {

Statement begin_delete(const Target &target) {
  const Table &table = target.table;
  Statement sql = target.is_soft() ? begin_update(target) : Statement{table};
  if (target.is_soft()) {
    sql << table.marker.column->quoted << " = " << table.marker.deleted_value;
  } else {
    sql << "DELETE FROM " << table.name;
  }
  add_where_live(sql, target);
  return sql;
}

void check_row_count(const Target &target, size_t count, int32 max_rows) {
  if (count > static_cast<size_t>(max_rows)) {
    ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
            errmsg("more than %d rows of table %s match %s", max_rows, target.table.name,
                   json_text(json_root(target.key_json))),
            errhint("Narrow the filter, or raise max_rows."));
  }
}

std::span<const Row> delete_matches(const Target &target, int32 max_rows) {
  // Counted first, so that too wide a filter locks nothing.
  Statement count{target.table};
  add_where_live(count << "SELECT FROM " << target.table.name, target);
  count << " LIMIT " << Parameter{INT8OID, value_of(Int64GetDatum(int64{max_rows} + 1))};
  check_row_count(target, count.run().size(), max_rows);

  Statement write = begin_delete(target);
  add_returning(write, target);
  const std::span<const Row> rows = write.run();
  check_row_count(target, rows.size(), max_rows);
  return rows;
}

Datum delete_several(FunctionCallInfo fcinfo, const Target &target, int32 max_rows) {
  for (int round = 0; round < kMostRounds; ++round) {
    if (const std::span<const Row> rows = delete_matches(target, max_rows); !rows.empty()) {
      begin_rows(fcinfo);
      for (Row row : rows) {
        const auto [outcome, version, data] = answer_columns(target, {"applied", row});
        add_row(fcinfo, {outcome, version, data});
      }
      return 0;
    }
    if (const Found found = find_row(target, RowLock::none); !found.is_live) {
      return reply(fcinfo, target, {found.row != nullptr ? "deleted" : "missing", found.row});
    }
  }
  fail_unwritten(target);
}

void add_where_deleted(Statement &sql, const Target &target) {
  add_where_key(sql, target);
  sql << " AND (" << target.live_test() << ") IS NOT TRUE";
}

Row find_deleted_row(const Target &target) {
  Statement sql{target.table};
  add_columns(sql << "SELECT ", target);
  add_where_deleted(sql << " FROM " << target.table.name, target);
  return run_for_row(sql << " LIMIT 2", target);
}

bool is_conflict(const ErrorData &error) {
  return (error.sqlerrcode == ERRCODE_UNIQUE_VIOLATION ||
          error.sqlerrcode == ERRCODE_EXCLUSION_VIOLATION) &&
         error.table_name != nullptr && error.schema_name != nullptr;
}

// A trigger's write to another table may be what failed.
bool is_about(const ErrorData &error, const Table &table) {
  const Oid oid = get_relname_relid(error.table_name, get_namespace_oid(error.schema_name, true));
  return oid == table.oid || list_member_oid(get_partition_ancestors(oid), table.oid);
}

Answer restore_row(const Target &target) {
  const Marker &marker = target.table.marker;
  Statement write = begin_update(target);
  add_where_deleted(write << marker.column->quoted << " = " << marker.live_value, target);
  Answer answer = kMissing;
  ErrorData *conflict = attempt(
      [&] {
        answer = guarded_write(target, write, [](const Found &found) {
          return found.is_live ? std::optional<Answer>{{"live", found.row}} : std::nullopt;
        });
      },
      is_conflict);
  if (conflict == nullptr) {
    return answer;
  }
  if (!is_about(*conflict, target.table)) {
    ReThrowError(conflict);
  }
  return {"conflict", find_deleted_row(target),
          psprintf("would collide with a live row in \"%s\"", conflict->constraint_name)};
}

}  // namespace

IDEM_FUNCTION(idem_delete) {
  const Arguments arguments{fcinfo};
  const int32 max_rows = DatumGetInt32(arguments.required(3, "max_rows"));
  if (max_rows < 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid max_rows %d", max_rows), errhint("Pass 1 or more."));
  }
  const Target target = open_row(arguments, max_rows == 1 ? Reach::one_row : Reach::several_rows);
  if (target.index == nullptr) {
    if (!arguments.is_null(2)) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("a version cannot go with a filter that may match several rows"),
              errhint("Leave the version out, or delete each row by its key."));
    }
    return delete_several(fcinfo, target, max_rows);
  }

  const ExpectedVersion version{target.table, arguments.value(2)};
  Statement write = begin_delete(target);
  version.add_condition(write);
  const auto object = [&](const Found &found) {
    return found.is_live ? version.objection(found.row) : Answer{"deleted", found.row};
  };
  // Locking a row takes the UPDATE privilege, which a plain DELETE does not need.
  const RowLock lock = target.is_soft() ? RowLock::for_change : RowLock::none;
  return reply(fcinfo, target, guarded_write(target, write, object, lock, {"missing"}));
}

IDEM_FUNCTION(idem_restore) {
  const Target target = open_row(Arguments{fcinfo});
  if (!target.is_soft()) {
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("table %s has no soft-delete marker", target.table.name),
        errhint("Run SELECT idem_soft_delete_enable(%s).", quote_literal_cstr(target.table.name)));
  }
  if (target.is_unique_if_live()) {
    // Refuses a key that several deleted rows share.
    find_deleted_row(target);
  }
  return reply(fcinfo, target, restore_row(target));
}

}  // namespace idem::rows
