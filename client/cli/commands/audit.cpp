#include <fmt/core.h>

#include "commands/commands.hpp"
#include "commands/table.hpp"
#include "text.hpp"

namespace idem::cli {

exit_code show_audit(database &db, bool json) {
  if (json) {
    const auto all =
        db.run("SELECT coalesce(json_agg(a), '[]')::text, count(*) FROM @idem@.idem_audit() a");
    fmt::print("{}\n", all.text(0, 0));
    return all.number(0, 1) == 0 ? exit_ok : exit_attention;
  }

  // A row for each statement of each fix.
  enum column { table, index, problem, detail, statement, position };
  const auto found = db.run(
      "SELECT tbl::text, index_name::text, problem, detail, rtrim(statement, ';'), n "
      "FROM @idem@.idem_audit() LEFT JOIN unnest(fix) WITH ORDINALITY f(statement, n) ON true "
      "ORDER BY 1, 2, 3, n");
  long long faults = 0;
  for (int row = 0; row < found.size(); ++row) {
    const auto cell = [&](column which) { return printable(found.text(row, which)); };
    if (found.number(row, position) <= 1) {
      // As comments, so that the output is a script for psql.
      fmt::print("{}-- {}, index {}: {}\n-- {}\n", faults++ > 0 ? "\n" : "", cell(table),
                 cell(index), cell(problem), cell(detail));
    }
    if (found.field(row, statement)) {
      fmt::print("{};\n", found.text(row, statement));
    }
  }
  if (faults == 0) {
    fmt::print("-- No unique index is at odds with soft deletion.\n");
    return exit_ok;
  }
  fmt::print("\n-- {} found. Read the statements, then run them outside a transaction.\n",
             counted(faults, "fault"));
  return exit_attention;
}

}  // namespace idem::cli
