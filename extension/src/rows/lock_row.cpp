// idem_lock_row: test, lock, test again.
#include "base/function.hpp"
#include "base/lock_timeout.hpp"
#include "rows/guard.hpp"

namespace idem::rows {
namespace {

// Needs no subtransaction, as a wait that may time out does.
Row lock_if_free(const Target &target, Fields expected) {
  Statement sql{target.table};
  add_columns(sql << "SELECT ", target);
  add_where_live(sql << " FROM " << target.table.name, target);
  add_conditions(sql, expected);
  return run_for_row(sql << " FOR UPDATE SKIP LOCKED", target);
}

std::optional<Answer> objection_to_lock(const Found &found) {
  if (found.row == nullptr) {
    return kMissing;
  }
  if (!found.is_live) {
    return deleted_answer(found.row);
  }
  if (!found.agrees) {
    return Answer{"stale", found.row, "does not have the expected values"};
  }
  return std::nullopt;
}

Answer lock_row(const Target &target, Fields expected, Duration wait) {
  if (Row row = lock_if_free(target, expected)) {
    return {"locked", row};
  }
  Found found = find_row(target, RowLock::none, expected);
  if (const std::optional<Answer> objection = objection_to_lock(found)) {
    return *objection;
  }
  const Answer busy{"busy", found.row, "is locked by another transaction"};
  if (wait == 0) {
    Row row = lock_if_free(target, expected);
    return row != nullptr ? Answer{"locked", row} : busy;
  }
  if (!gets_locks_within(wait, [&] { found = find_row(target, RowLock::exclusive, expected); })) {
    return busy;
  }
  return objection_to_lock(found).value_or(Answer{"locked", found.row});
}

}  // namespace

IDEM_FUNCTION(idem_lock_row) {
  const Arguments arguments{fcinfo};
  const Duration wait = arguments.timeout(3, "wait");
  const Target target = open_row(arguments);
  const Fields expected = arguments.is_null(2) ? Fields{}
                                               : read_fields(target.table, PG_GETARG_DATUM(2),
                                                             "expect", Purpose::search);
  return reply(fcinfo, target, lock_row(target, expected, wait));
}

}  // namespace idem::rows
