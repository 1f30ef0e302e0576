#pragma once

#include <deque>
#include <list>

#include "relay/ledger.hpp"

namespace idem::cli {

/// Takes a route's events to its sink. An event is sent only once the one before it of its key has
/// been confirmed, so order holds whatever fails, even if the lease is lost to another relay.
class courier final : private reporter {
 public:
  courier(const route_config &route, ledger &shared) : route_{route}, ledger_{shared} {}

  /// Returns when the fetcher has ended and nothing is under way. Throws sink_closed.
  void run(const std::stop_token &drain);

 private:
  void report(const event &sent, verdict result) override;
  void pass_on_reports() override;
  [[nodiscard]] bool is_held_back(const event &sent) const override;

  void admit(std::unique_ptr<batch> fetched);
  void work_sink();
  void connect();
  std::vector<const event *> choose_events();
  void lose_sink(const std::string &cause);
  void fail(delivery &failed, verdict result);
  void give_back(delivery *first);
  void give_back_ready();
  void finish(delivery &done);
  void publish();

  const route_config &route_;
  ledger &ledger_;
  std::list<std::unique_ptr<batch>> batches_;
  std::unique_ptr<sink> sink_;  // after the batches, which it may point into
  std::deque<delivery *> ready_;
  std::size_t under_way_ = 0;
  settlement results_;
  bool found_unreachable_ = false;
  std::optional<relay_clock::time_point> probe_at_;
  relay_clock::time_point reconnect_at_;
  backoff probe_backoff_;
  backoff reconnect_backoff_;
  sparing_log log_;
};

}  // namespace idem::cli
