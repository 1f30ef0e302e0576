#include "relay/route.hpp"

#include <fmt/core.h>

#include "relay/courier.hpp"

namespace idem::cli {

route::route(const std::string &database, const route_config &config, const std::stop_token &drain,
             const std::function<void(const std::string &)> &on_fatal)
    : database_{database},
      config_{config},
      ledger_{config},
      fetching_{fmt::format("route {}: fetching events", config.name)},
      settling_{fmt::format("route {}: recording deliveries", config.name)} {
  const auto start = [&](void (route::*stage)(const std::stop_token &)) {
    return std::async(std::launch::async, [this, stage, drain, on_fatal] {
      try {
        (this->*stage)(drain);
      } catch (const std::exception &error) {
        on_fatal(fmt::format("route {}: {}", name(), error.what()));
        abandon();
      }
    });
  };
  fetcher_ = start(&route::fetch);
  courier_ = start(&route::deliver);
  settler_ = start(&route::settle);
}

bool route::wait_until_drained(relay_clock::time_point deadline) {
  return settler_.wait_until(deadline) == std::future_status::ready;
}

void route::fetch(const std::stop_token &drain) {
  outbox events{database_, config_};
  while (const auto room = ledger_.wait_for_room(drain)) {
    fetching_.attempt(drain, [&] {
      if (auto fetched = events.fetch(room); fetched.size() > 0) {
        ledger_.add(std::make_unique<batch>(std::move(fetched)));
      }
    });
  }
  ledger_.end_fetching();
}

void route::deliver(const std::stop_token &drain) {
  courier{config_, ledger_}.run(drain);
  ledger_.end_delivering();
}

// Outlasts the request to drain: it is what records the last results.
void route::settle(const std::stop_token & /*drain*/) {
  outbox events{database_, config_};
  settlement results;
  auto renew_at = relay_clock::now() + config_.lease / 3;
  for (bool more = true; more;) {
    more = ledger_.collect(results, renew_at);
    while (results.size() > 0) {
      settling_.attempt({}, [&] { events.settle(results); });
    }
    if (more && relay_clock::now() >= renew_at) {
      renew_leases(events);
      renew_at = relay_clock::now() + config_.lease / 3;
    }
  }
}

void route::renew_leases(outbox &events) {
  if (ledger_.is_stuck()) {
    log_warning(fmt::format("route {}: {} is not taking data; its events are left to other relays",
                            name(), config_.to.description));
    return;
  }
  for (auto held = ledger_.held(); !held.empty() || !settling_.is_working();
       held = ledger_.held()) {
    if (settling_.attempt({}, [&] { events.renew(held); })) {
      return;
    }
  }
}

}  // namespace idem::cli
