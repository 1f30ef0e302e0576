// idem_lock_row: test, lock, test again.
#include "base/function.hpp"
#include "rows/guard.hpp"

extern "C" {
#include "utils/guc.h"
#include "utils/timeout.h"
}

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

// lock_timeout would start afresh for each holder in the queue, so its timer is set here, once.
Found find_row_within(Duration wait, const Target &target, Fields expected) {
  const int settings = NewGUCNestLevel();
  set_config_option("lock_timeout", "0", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                    false);
  enable_timeout_at(LOCK_TIMEOUT, now() + wait);
  Found found;
  PG_TRY();
  { found = find_row(target, RowLock::exclusive, expected); }
  PG_FINALLY();
  { disable_timeout(LOCK_TIMEOUT, true); }
  PG_END_TRY();
  // The timer may have gone off just now.
  CHECK_FOR_INTERRUPTS();
  AtEOXact_GUC(true, settings);
  return found;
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
  const ErrorData *timeout = attempt(
      [&] { found = find_row_within(wait, target, expected); },
      [](const ErrorData &error) { return error.sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE; });
  return timeout != nullptr ? busy : objection_to_lock(found).value_or(Answer{"locked", found.row});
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
