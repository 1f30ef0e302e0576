#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "commands/commands.hpp"
#include "commands/table.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

constexpr std::size_t most_listed = 10;

enum health_column { figure_name, figure_value, figure_unit };

std::vector<std::string> find_problems(database &db, const rows &health,
                                       std::chrono::duration<double> max_age) {
  std::map<std::string_view, double> figures;
  for (int row = 0; row < health.size(); ++row) {
    figures[health.text(row, figure_name)] =
        std::stod(std::string{health.field(row, figure_value).value_or("0")});
  }
  std::vector<std::string> problems;
  if (const auto dead = std::llround(figures["dead_events"]); dead > 0) {
    problems.push_back(counted(dead, "dead event"));
  }
  if (const auto age = figures["oldest_event_age"]; age > max_age.count()) {
    problems.push_back("an event has waited " + readable_seconds(age));
  }
  if (figures["unsettled_events"] > 0) {
    const auto old = db.run(
        "SELECT count(*) FROM idem.events WHERE status = 'prepared' AND extract(epoch FROM age) > "
        "$1",
        {std::to_string(max_age.count())});
    if (old.number(0, 0) > 0) {
      problems.push_back(counted(old.number(0, 0), "half message") +
                         " unsettled: see that a relay has the origin");
    }
  }
  if (const auto abandoned = std::llround(figures["abandoned_requests"]); abandoned > 0) {
    problems.push_back(counted(abandoned, "abandoned request"));
  }
  return problems;
}

void print_figures(const rows &health) {
  std::vector<table_row> table;
  for (int row = 0; row < health.size(); ++row) {
    std::string name{health.text(row, figure_name)};
    std::replace(name.begin(), name.end(), '_', ' ');
    std::string value{health.text(row, figure_value)};
    if (value.empty()) {
      value = "-";
    } else if (health.text(row, figure_unit) == "bytes") {
      value = readable_bytes(std::stod(value));
    } else if (health.text(row, figure_unit) == "seconds") {
      value = readable_seconds(std::stod(value));
    }
    table.push_back({name, value});
  }
  print_table(std::move(table));
}

rows select_abandoned(database &db, std::string_view columns) {
  return db.run(
      fmt::format("SELECT {} FROM (SELECT * FROM idem.abandoned ORDER BY lease_until "
                  "LIMIT {}) a",
                  columns, most_listed));
}

void print_abandoned(database &db) {
  const auto requests = select_abandoned(
      db,
      "scope, key, attempt::text, coalesce(step, '-'), "
      "extract(epoch FROM now() - lease_until)::text, format('%L, %L', scope, key)");
  if (requests.size() == 0) {
    return;
  }
  std::vector<table_row> table{{"SCOPE", "KEY", "ATTEMPT", "LAST STEP", "ABANDONED FOR"}};
  for (int row = 0; row < requests.size(); ++row) {
    const auto cell = [&](int column) { return std::string{requests.text(row, column)}; };
    table.push_back({cell(0), cell(1), cell(2), cell(3), readable_seconds(std::stod(cell(4)))});
  }
  fmt::print("\n");
  print_table(std::move(table));
  fmt::print(
      "\nAn abandoned request may be half done. Its client's next retry resumes it, or you can:\n"
      "  SELECT * FROM idem_takeover({});\n",
      printable(requests.text(0, 5)));
}

void print_status_json(database &db, const rows &health, const std::vector<std::string> &problems) {
  sql_array names{sql_array::of::text};
  sql_array values{sql_array::of::text};
  for (int row = 0; row < health.size(); ++row) {
    names.add(health.field(row, figure_name));
    values.add(health.field(row, figure_value));
  }
  const auto document = db.run(
      R"(SELECT json_build_object(
           'ok', cardinality($1::text[]) = 0, 'problems', $1,
           'figures', (SELECT json_object_agg(name, value::numeric)
                       FROM unnest($2::text[], $3::text[]) f(name, value)),
           'stuck_events', $4::json, 'abandoned_requests', $5::json)::text)",
      {sql_array{problems}, names, values,
       events_as_json(db, {.stuck = true, .limit = most_listed}),
       std::string{select_abandoned(db, "coalesce(json_agg(a), '[]')::text").text(0, 0)}});
  fmt::print("{}\n", document.text(0, 0));
}

}  // namespace

exit_code show_status(database &db, std::chrono::milliseconds max_age, bool json) {
  const auto health = db.run("SELECT figure, value::text, unit FROM idem.health");
  const auto problems = find_problems(db, health, max_age);
  if (json) {
    print_status_json(db, health, problems);
  } else {
    fmt::print("{}\n\n", problems.empty() ? "OK" : "NEEDS ATTENTION: " + join(problems, "; "));
    print_figures(health);
    fmt::print("\n");
    if (print_events(db, {.stuck = true, .limit = most_listed}) == 0) {
      const bool is_late = std::any_of(problems.begin(), problems.end(), [](const auto &problem) {
        return problem.starts_with("an event");
      });
      fmt::print("No delivery is failing.{}\n",
                 is_late ? " See that a relay is running, with a route for each topic that "
                           "`idem events` lists."
                         : "");
    }
    print_abandoned(db);
  }
  return problems.empty() ? exit_ok : exit_attention;
}

}  // namespace idem::cli
