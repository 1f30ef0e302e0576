#pragma once

#include <array>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <stop_token>
#include <unordered_set>

#include "doorbell.hpp"
#include "relay/batch.hpp"
#include "relay/outbox.hpp"
#include "relay/retry.hpp"

namespace idem::cli {

constexpr std::array outcome_names{"delivered", "rejected", "deferred", "unreachable", "permanent"};

using outcome_counts = std::array<std::uint64_t, outcome_names.size()>;

struct route_figures {
  outcome_counts outcomes{};
  std::size_t held = 0;
  bool sink_up = true;
};

/// All that a route's three threads share. Events pass from the fetcher to the courier, and their
/// results from the courier to the settler; each stage ends after the one before it.
class ledger {
 public:
  explicit ledger(const route_config &route) : route_{route} {}

  // For the fetcher.

  /// Waits until the route can use more events and says how many; 0 once asked to stop.
  std::size_t wait_for_room(const std::stop_token &stop);
  void add(std::unique_ptr<batch> fetched);
  void end_fetching();

  // For the courier.

  struct intake {
    std::vector<std::unique_ptr<batch>> batches;
    bool is_last;
  };
  struct courier_state {
    std::size_t queued = 0;  // could be sent now, but for the limit on concurrency
    std::size_t freed_memory = 0;
    /// While the sink is down: when to try it with one event.
    std::optional<relay_clock::time_point> probe_at;
  };

  [[nodiscard]] const doorbell &bell() const { return bell_; }
  intake take();
  void record(settlement &results, const courier_state &state);
  void end_delivering();

  // For the settler.

  /// Waits for results until the deadline and adds them to `into`. False when no more will come.
  bool collect(settlement &into, relay_clock::time_point deadline);
  [[nodiscard]] std::vector<std::int64_t> held() const;
  /// Whether the courier has been inside one call to its sink for longer than any should take.
  [[nodiscard]] bool is_stuck() const;

  // For anyone.

  /// Gives up on the courier: whatever it still holds counts as unsent.
  void abandon();
  [[nodiscard]] route_figures figures() const;

 private:
  [[nodiscard]] bool has_room() const;
  void offer_room();
  [[nodiscard]] bool is_worth_settling() const;
  void give_back_held();
  [[nodiscard]] bool has_ended() const { return !fetching_ && !delivering_; }
  [[nodiscard]] bool is_overdue() const;

  const route_config &route_;
  doorbell bell_;
  mutable std::mutex mutex_;
  std::condition_variable_any room_made_;
  std::condition_variable results_ready_;
  std::vector<std::unique_ptr<batch>> inbox_;
  std::unordered_set<std::int64_t> held_;
  std::size_t memory_ = 0;
  courier_state courier_;
  relay_clock::time_point courier_seen_ = relay_clock::now();
  settlement results_;
  outcome_counts outcomes_{};
  bool fetching_ = true;
  bool delivering_ = true;
};

}  // namespace idem::cli
