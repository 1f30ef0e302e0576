#include "base/function.hpp"
#include "rows/guard.hpp"
#include "rows/version.hpp"

namespace idem::rows {

IDEM_FUNCTION(idem_update) {
  const Arguments arguments{fcinfo};
  const Target target = open_row(arguments);
  const ExpectedVersion version{target.table, value_of(arguments.required(2, "version"))};
  const Fields changes = read_changes(target.table, arguments.required(3, "changes"));

  Statement write = begin_update(target);
  if (changes.empty()) {
    write << target.table.version->quoted << " = " << target.table.version->quoted;
  }
  add_assignments(write, changes, true);
  add_where_live(write, target);
  version.add_condition(write);
  return reply(fcinfo, target, guarded_write(target, write, [&](const Found &found) {
                 return found.is_live ? version.objection(found.row) : deleted_answer(found.row);
               }));
}

}  // namespace idem::rows
