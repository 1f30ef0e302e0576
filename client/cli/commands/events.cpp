#include <fmt/core.h>

#include "commands/commands.hpp"
#include "commands/table.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

/// Selects `columns` from the matching events, the dead and the failing ones first.
rows select_events(database &db, std::string_view columns, const event_filter &filter) {
  if (filter.topic && !is_topic(*filter.topic, "*?")) {
    throw usage_error{fmt::format(R"(--topic: "{}" can match no topic)", *filter.topic)};
  }
  return db.run(fmt::format(R"(
      SELECT {} FROM (
        SELECT id, topic, key, status, created_at, round(extract(epoch FROM age), 3) AS age_seconds,
               attempts, next_attempt_at, last_error, held_back
        FROM idem.{}
        WHERE ($1::text IS NULL OR topic LIKE translate(replace($1, '_', '\_'), '*?', '%_'))
          AND ($2::text IS NULL OR key = $2) AND {}
        ORDER BY status = 'dead' DESC, last_error IS NULL, created_at
        LIMIT $3) e)",
                            columns, filter.dead ? "dead_events" : "events",
                            filter.stuck ? "last_error IS NOT NULL" : "true"),
                {filter.topic, filter.key, std::to_string(filter.limit)});
}

/// Runs `call`, which counts the dead events that it changed, for all the ids in one transaction.
exit_code change_events(database &db, std::string_view call, const std::vector<std::string> &ids,
                        const std::optional<std::string> &topic, std::string_view done, bool json) {
  sql_array listed{ids};
  if (ids.empty()) {
    listed.add(std::nullopt);
  }
  const auto counts =
      db.run(fmt::format("SELECT id, @idem@.{}, $2::text FROM unnest($1::text[]) id", call),
             {listed, topic});
  std::int64_t total = 0;
  auto status = exit_ok;
  for (int row = 0; row < counts.size(); ++row) {
    total += counts.number(row, 1);
    if (counts.number(row, 1) == 0) {
      fmt::print(stderr, "idem: there is no dead event {} {}; list them with: idem events --dead\n",
                 ids.empty() ? "on topic" : "with id",
                 printable(counts.text(row, ids.empty() ? 2 : 0)));
      status = exit_attention;
    }
  }
  if (json) {
    fmt::print("{{\"{}\": {}}}\n", done, total);
  } else {
    fmt::print("{} {}\n", counted(total, "event"), done);
  }
  return status;
}

}  // namespace

int print_events(database &db, const event_filter &filter) {
  enum column { id, topic, key, status, age, attempts, next_try, held_back, last_error };
  const auto events = select_events(
      db,
      "id, topic, CASE WHEN length(key) > 40 THEN left(key, 37) || '...' ELSE key END, status, "
      "age_seconds::text, attempts::text, "
      "CASE WHEN isfinite(next_attempt_at) AND next_attempt_at > now() "
      "THEN extract(epoch FROM next_attempt_at - now())::text END, held_back::text, last_error",
      filter);
  std::vector<table_row> table{
      {"ID", "TOPIC", "KEY", "STATUS", "AGE", "ATTEMPTS", "NEXT TRY", "HOLDS BACK", "LAST ERROR"}};
  for (int row = 0; row < events.size(); ++row) {
    const auto cell = [&](column which) {
      return std::string{events.field(row, which).value_or("-")};
    };
    const auto time = [&](column which) {
      return events.field(row, which) ? readable_seconds(std::stod(cell(which))) : "-";
    };
    table.push_back({cell(id), cell(topic), cell(key), cell(status), time(age), cell(attempts),
                     time(next_try), cell(held_back), cell(last_error)});
  }
  if (events.size() == 0) {
    return 0;
  }
  print_table(std::move(table));
  if (events.text(0, status) == "dead") {
    fmt::print("\nA dead event holds back the later events of its key until you choose:\n");
    print_table(
        {{"  mend the cause, then", fmt::format("idem events retry {}", events.text(0, id))},
         {"  or for its whole topic",
          fmt::format("idem events retry --topic {}", events.text(0, topic))},
         {"  or give it up for good", fmt::format("idem events discard {}", events.text(0, id))}});
  }
  return events.size();
}

std::string events_as_json(database &db, const event_filter &filter) {
  return std::string{select_events(db, "coalesce(json_agg(e), '[]')::text", filter).text(0, 0)};
}

exit_code list_events(database &db, const event_filter &filter, bool json) {
  if (json) {
    fmt::print("{}\n", events_as_json(db, filter));
  } else if (const std::size_t shown = print_events(db, filter); shown == 0) {
    fmt::print("No such event is waiting.\n");
  } else if (shown == filter.limit) {
    fmt::print("\nThere may be more: raise --limit.\n");
  }
  return exit_ok;
}

exit_code retry_events(database &db, const std::vector<std::string> &ids,
                       const std::optional<std::string> &topic, bool force, bool json) {
  if (ids.empty() && !topic) {
    throw usage_error{"name the events to retry: their ids, or --topic"};
  }
  return change_events(db, fmt::format("idem_outbox_retry(id, $2, {})", force), ids, topic,
                       "retried", json);
}

exit_code discard_events(database &db, const std::vector<std::string> &ids, bool json) {
  return change_events(db, "idem_outbox_discard(id)", ids, std::nullopt, "discarded", json);
}

}  // namespace idem::cli
