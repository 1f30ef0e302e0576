#include "relay/chores.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "relay/retry.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

using namespace std::chrono_literals;

class half_message_settler {
 public:
  half_message_settler(const relay_config &config, const std::string &origin,
                       chore_figures &figures)
      : name_{origin},
        outbox_{config.database},
        origin_{config.origins.at(origin), 30s},
        figures_{figures} {}

  void settle_all(const std::stop_token &stop) {
    // In pages, and past those that cannot be settled yet.
    for (std::string after; !stop.stop_requested();) {
      const auto page = outbox_.run(
          "SELECT id FROM @idem@.idem_event_unsettled() WHERE origin = $1 AND id > $2 "
          "ORDER BY id LIMIT 1000",
          {name_, after});
      if (page.size() == 0) {
        return;
      }
      for (int row = 0; row < page.size() && !stop.stop_requested(); ++row) {
        after = page.text(row, 0);
        settle(after);
      }
    }
  }

 private:
  void settle(const std::string &id) {
    constexpr std::string_view lock_not_available = "55P03";
    try {
      // Resolving waits for a transaction that is still open, which must not hold up the rest.
      const auto answer =
          origin_.run(fmt::format("SELECT @idem@.idem_event_resolve($1) "
                                  "FROM set_config('lock_timeout', '50ms', true), {}",
                                  durably),
                      {id});
      if (answer.text(0, 0) == "committed") {
        outbox_.run("SELECT @idem@.idem_event_confirm($1)", {id});
        ++figures_.confirmed;
      } else {
        outbox_.run("SELECT @idem@.idem_event_cancel($1)", {id});
        ++figures_.cancelled;
      }
    } catch (const database_error &error) {
      if (error.is_outage()) {
        throw;
      }
      if (error.sqlstate != lock_not_available) {
        log_.warn(fmt::format("origin {}: could not settle half message {}: {}", name_, id,
                              error.with_hint()));
      }
    }
  }

  const std::string &name_;
  database outbox_;
  database origin_;
  chore_figures &figures_;
  sparing_log log_;
};

/// Adds up the rows of (name, count) that are not `known`, and warns of them.
template <typename Known>
std::int64_t count_strays(const rows &counts, Known known, std::string_view what) {
  constexpr std::size_t most_named = 10;
  std::int64_t total = 0;
  std::vector<std::string> names;
  for (int row = 0; row < counts.size(); ++row) {
    if (const std::string name{counts.text(row, 0)}; !known(name)) {
      total += counts.number(row, 1);
      if (names.size() < most_named) {
        names.push_back(fmt::format("{} ({})", name, counts.number(row, 1)));
      }
    }
  }
  if (total > 0) {
    log_warning(fmt::format("{}: {}", what, join(names, ", ")));
  }
  return total;
}

}  // namespace

void settle_half_messages(const std::stop_token &stop, const relay_config &config,
                          const std::string &origin, chore_figures &figures) {
  half_message_settler settler{config, origin, figures};
  database_guard guard{fmt::format("origin {}: settling half messages", origin)};
  do {
    guard.attempt(stop, [&] { settler.settle_all(stop); });
  } while (pause_for(stop, 1s));
}

void report_strays(const std::stop_token &stop, const relay_config &config,
                   chore_figures &figures) {
  database_guard guard{"looking for events with no route"};
  const auto is_routed = [&](const std::string &topic) {
    return std::any_of(config.routes.begin(), config.routes.end(),
                       [&](const auto &route) { return route.matches(topic); });
  };
  const bool routes_everything =
      !config.routes.empty() && config.routes.back().topics == std::vector<std::string>{"*"};
  const auto is_origin = [&](const std::string &name) { return config.origins.contains(name); };
  do {
    guard.attempt(stop, [&] {
      database outbox{config.database};
      // Counting reads the whole backlog, which a route for every topic makes needless.
      if (!routes_everything) {
        figures.unrouted =
            count_strays(outbox.run("SELECT topic, pending FROM @idem@.idem_outbox_topics()"),
                         is_routed, "events stay pending, as this relay has no route for");
      }
      figures.without_origin = count_strays(
          outbox.run("SELECT origin, count(*) FROM @idem@.idem_event_unsettled() GROUP BY origin"),
          is_origin, "half messages stay unsettled, as this relay has no origin for");
    });
  } while (pause_for(stop, 1min));
}

}  // namespace idem::cli
