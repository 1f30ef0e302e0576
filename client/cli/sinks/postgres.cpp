// Another database: a handler function is called once for each event, a batch in a transaction.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "database.hpp"
#include "errors.hpp"
#include "sinks/kinds.hpp"

namespace idem::cli {
namespace {

// A handler names the columns that it wants as its parameters, each of any type that it casts to.
// An explicit cast to a domain would cut a long value short, so the call is left to make that one.
constexpr std::string_view find_handler = R"(
  SELECT format('%s.%I(%s)', p.pronamespace::regnamespace, p.proname,
                string_agg(format('e.%I::%s', coalesce(a.name, ''), format_type((idem.base_type(a.type)).oid, -1)),
                           ', ' ORDER BY a.n)),
         format('EXISTS (SELECT FROM pg_proc WHERE oid = %L AND xmin = %L)', p.oid, p.xmin::text),
         bool_and(coalesce(a.name IN ('id', 'topic', 'key', 'payload', 'payload_bytes', 'headers'),
                           false))
           AND p.prokind = 'f' AND p.proargmodes IS NULL,
         bool_or(a.name = 'topic'), bool_or(a.name = 'key'), bool_or(a.name = 'payload'),
         bool_or(a.name = 'payload_bytes'), bool_or(a.name = 'headers'), p.proisstrict
  FROM pg_proc p, unnest(p.proargtypes::oid[], p.proargnames) WITH ORDINALITY a(type, name, n)
  WHERE p.oid = to_regproc($1)
  GROUP BY p.oid, p.xmin::text, p.pronamespace, p.proname, p.prokind, p.proargmodes, p.proisstrict)";

// Returns NULL, having done nothing, if the handler has changed since it was looked up. IS TRUE
// keeps the test from becoming a join, whose rows would have to be sorted again.
constexpr std::string_view call_handler = R"(
  SELECT CASE WHEN {is_unchanged} THEN (
    SELECT count(handled.result) FROM (
      SELECT {call}
      FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bytea[], $6::text[])
        WITH ORDINALITY e(id, topic, key, payload, payload_bytes, headers, n)
      WHERE (e.id IN (SELECT @idem@.idem_once_each('idem relay', $1)
                      FROM {durably}, set_config('lock_timeout', coalesce($7, current_setting('lock_timeout')), true)
                     )) IS TRUE
      ORDER BY e.n) handled (result)) END)";

/// Conflicts, timeouts, and a server short of something say nothing about the event.
bool is_passing(std::string_view sqlstate) {
  constexpr std::array classes{"08", "40", "53", "55P03", "57", "58"};
  return std::any_of(classes.begin(), classes.end(),
                     [&](const char *prefix) { return sqlstate.starts_with(prefix); });
}

void add_if(bool is_wanted, sql_array &array, std::optional<std::string_view> element) {
  if (is_wanted) {
    array.add(element);
  }
}

class postgres_sink final : public sink {
 public:
  postgres_sink(const std::string &address, std::string handler, std::chrono::milliseconds timeout,
                reporter &results)
      : database_{address, timeout},
        results_{results},
        handler_{std::move(handler)},
        timeout_{timeout} {
    look_up_handler();
  }

  void send(std::span<const event *const> events) override {
    // When a batch fails, only trying its events one by one tells which is to blame.
    if (events.size() > 1 && handle(events, std::nullopt).kind == outcome::delivered) {
      for (const event *handled : events) {
        results_.report(*handled, {});
      }
      return;
    }
    // They may all want one locked row, so they share one timeout for waiting.
    const auto share = std::max<std::int64_t>(timeout_.count() / std::ssize(events), 1);
    const auto lock_timeout =
        events.size() > 1 ? std::optional{std::to_string(share)} : std::nullopt;
    for (const event *const &next : events) {
      results_.pass_on_reports();
      if (!results_.is_held_back(*next)) {
        results_.report(*next, handle({&next, 1}, lock_timeout));
      }
    }
  }

 private:
  /// Returns whether it has changed.
  bool look_up_handler() {
    const auto found = database_.run(find_handler, {handler_});
    if (found.size() == 0 || found.number(0, 2) == 0) {
      throw std::runtime_error{fmt::format(
          R"(handler "{}" must be the name of exactly one function in that database, with )"
          "parameters named from: id, topic, key, payload, payload_bytes, headers",
          handler_)};
    }
    const auto takes = [&](int column) { return found.number(0, column) != 0; };
    takes_ = {takes(3), takes(4), takes(5), takes(6), takes(7)};
    is_strict_ = takes(8);
    const std::string statement =
        fmt::format(call_handler, fmt::arg("call", found.text(0, 0)),
                    fmt::arg("is_unchanged", found.text(0, 1)), fmt::arg("durably", durably));
    return std::exchange(statement_, statement) != statement;
  }

  verdict handle(std::span<const event *const> events,
                 const std::optional<std::string> &lock_timeout) {
    const verdict first = call(events, lock_timeout);
    return first.kind != outcome::delivered && look_up_handler() ? call(events, lock_timeout)
                                                                 : first;
  }

  [[nodiscard]] bool has_null_argument(const event &next) const {
    return (takes_.key && !next.key) || (takes_.headers && !next.headers) ||
           (takes_.text && takes_.bytes);
  }

  verdict call(std::span<const event *const> events,
               const std::optional<std::string> &lock_timeout) {
    sql_array ids{sql_array::of::text};
    sql_array topics{sql_array::of::text};
    sql_array keys{sql_array::of::text};
    sql_array texts{sql_array::of::text};
    sql_array bytes{sql_array::of::bytea};
    sql_array headers{sql_array::of::text};
    for (const event *next : events) {
      if (takes_.text != takes_.bytes && next->binary != takes_.bytes) {
        return {outcome::rejected, fmt::format("the handler has no parameter {} for this payload",
                                               next->binary ? "payload_bytes" : "payload")};
      }
      // The server would skip the call without a word, and the event would count as delivered.
      if (is_strict_ && has_null_argument(*next)) {
        return {outcome::rejected,
                "the handler is STRICT, so it is not called with this event's null key, headers "
                "or payload; declare it CALLED ON NULL INPUT"};
      }
      ids.add(next->id);
      add_if(takes_.topic, topics, next->topic);
      add_if(takes_.key, keys, next->key);
      add_if(takes_.text, texts, next->binary ? std::nullopt : std::optional{next->payload});
      add_if(takes_.bytes, bytes, next->binary ? std::optional{next->payload} : std::nullopt);
      add_if(takes_.headers, headers, next->headers);
    }
    try {
      const rows handled =
          database_.run(statement_, {ids, topics, keys, texts, bytes, headers, lock_timeout});
      return handled.field(0, 0) ? verdict{}
                                 : verdict{outcome::deferred, "the handler has just changed"};
    } catch (const database_error &error) {
      if (error.is_outage()) {
        throw;
      }
      return {is_passing(error.sqlstate) ? outcome::deferred : outcome::rejected,
              fmt::format("{} (SQLSTATE {})", error.what(), error.sqlstate)};
    }
  }

  database database_;
  reporter &results_;
  std::string handler_;
  std::chrono::milliseconds timeout_;
  std::string statement_;
  /// The handler's parameters. The arrays of the others stay empty.
  struct {
    bool topic, key, text, bytes, headers;
  } takes_{};
  bool is_strict_ = false;
};

}  // namespace

destination plan_postgres(const std::string &address, settings &route,
                          std::chrono::milliseconds timeout) {
  const auto handler = route.text("handler");
  if (!handler) {
    route.reject("handler", "missing; name the function to call for each event in that database");
  }
  try {
    return {.description = describe_database(address),
            .connect =
                [=](reporter &results) {
                  return std::make_unique<postgres_sink>(address, *handler, timeout, results);
                },
            .batch_size = 1000};
  } catch (const usage_error &error) {
    route.reject("to", error.what());
  }
}

}  // namespace idem::cli
