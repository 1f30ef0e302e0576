#include "rows/guard.hpp"

#include "base/errors.hpp"

extern "C" {
#include "utils/rls.h"
}

namespace idem::rows {
namespace {

Found select_row(const Target &target, Fields expected, bool live_only, const char *ending) {
  Statement sql{target.table};
  add_columns(sql << "SELECT ", target);
  add_conditions(sql << ", (" << target.live_test() << ") IS TRUE, (true", expected);
  sql << ") IS TRUE FROM " << target.table.name;
  if (live_only) {
    add_where_live(sql, target);
  } else {
    add_where_key(sql, target);
  }
  Row row = run_for_row(sql << ending, target);
  if (row == nullptr) {
    return {};
  }
  const size_t width = target.table.columns.size();
  return {row, DatumGetBool(row[width].value), DatumGetBool(row[width + 1].value)};
}

bool has_row_security(const Target &target) {
  return check_enable_rls(target.table.oid, InvalidOid, true) == RLS_ENABLED;
}

}  // namespace

Found find_row(const Target &target, RowLock lock, Fields expected) {
  const bool is_shared = target.is_unique_if_live();
  const char *clause = lock == RowLock::exclusive    ? " FOR UPDATE"
                       : lock == RowLock::for_change ? " FOR NO KEY UPDATE"
                                                     : "";
  const char *any_row =
      is_shared || target.index == nullptr
          ? psprintf(" ORDER BY %zu DESC LIMIT 1", target.table.columns.size() + 1)
          : "";
  for (int round = 0; round < kMostRounds; ++round) {
    if (lock != RowLock::none || is_shared) {
      if (const Found found = select_row(target, expected, is_shared, clause); found.row) {
        return found;
      }
    }
    // A locking read that waited misses a row which took the place of the one it waited for.
    const Found found = select_row(target, expected, false, any_row);
    if (lock == RowLock::none || found.row == nullptr || (is_shared && !found.is_live)) {
      return found;
    }
  }
  if (has_row_security(target)) {
    fail_unwritten(target);
  }
  fail_serialization(psprintf("%s keeps being replaced.", name_row(target)));
}

Statement begin_update(const Target &target) {
  Statement sql{target.table};
  sql << "UPDATE " << target.table.name << " SET ";
  return sql;
}

void add_returning(Statement &sql, const Target &target) {
  add_columns(sql << " RETURNING ", target);
}

Row run_for_row(Statement &sql, const Target &target) {
  const std::span<const Row> rows = sql.run();
  if (rows.size() > 1) {
    ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
            errmsg("more than one row of table %s has the key %s", target.table.name,
                   json_text(json_root(target.key_json))),
            errhint("Name the row by its primary key."));
  }
  return rows.empty() ? nullptr : rows.front();
}

void fail_unwritten(const Target &target) {
  const bool is_secured = has_row_security(target);
  ereport(ERROR,
          errcode(is_secured ? ERRCODE_INSUFFICIENT_PRIVILEGE : ERRCODE_TRIGGERED_ACTION_EXCEPTION),
          errmsg("%s of table %s kept the row from being written",
                 is_secured ? "a row security policy or a trigger" : "a trigger or a rule",
                 target.table.name),
          errdetail("%s met every condition of the call.", name_row(target)),
          errhint("Check the table's policies, and any BEFORE trigger that returns NULL or changes "
                  "the key."));
  pg_unreachable();
}

}  // namespace idem::rows
