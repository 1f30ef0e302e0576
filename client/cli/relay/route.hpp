#pragma once

#include <functional>
#include <future>
#include <stop_token>

#include "relay/ledger.hpp"

namespace idem::cli {

/// One route at work. It shares nothing with other routes, so a stuck sink stalls no other, and
/// fetches, delivers and settles on a thread each, so that none of these waits for another.
class route {
 public:
  /// Runs until `drain` is requested. An error that ends a thread goes to `on_fatal`.
  route(const std::string &database, const route_config &config, const std::stop_token &drain,
        const std::function<void(const std::string &)> &on_fatal);

  /// Whether every event has been settled or given back by the deadline.
  bool wait_until_drained(relay_clock::time_point deadline);
  /// Gives back even the events that are under way.
  void abandon() { ledger_.abandon(); }

  [[nodiscard]] const std::string &name() const { return config_.name; }
  [[nodiscard]] route_figures figures() const { return ledger_.figures(); }
  [[nodiscard]] bool reaches_database() const {
    return fetching_.is_working() && settling_.is_working();
  }

 private:
  void fetch(const std::stop_token &drain);
  void deliver(const std::stop_token &drain);
  void settle(const std::stop_token &drain);
  void renew_leases(outbox &events);

  const std::string &database_;
  const route_config &config_;
  ledger ledger_;
  database_guard fetching_;
  database_guard settling_;
  std::future<void> fetcher_;
  std::future<void> courier_;
  std::future<void> settler_;
};

}  // namespace idem::cli
