#include "relay/ledger.hpp"

namespace idem::cli {

bool ledger::has_room() const {
  constexpr std::size_t memory_budget = 16 << 20;
  constexpr std::size_t unsettled_batches = 4;
  if (!delivering_) {
    return false;
  }
  if (courier_.probe_at) {
    return held_.empty();
  }
  return inbox_.empty() && courier_.queued < route_.batch_size && memory_ < memory_budget &&
         results_.size() < unsettled_batches * route_.batch_size && !is_overdue();
}

void ledger::offer_room() {
  if (has_room()) {
    room_made_.notify_one();
  }
}

bool ledger::is_overdue() const {
  return relay_clock::now() > courier_seen_ + route_.timeout + std::chrono::seconds{1};
}

std::size_t ledger::wait_for_room(const std::stop_token &stop) {
  std::unique_lock lock{mutex_};
  while (room_made_.wait(lock, stop, [this] { return has_room(); }) && !stop.stop_requested()) {
    if (!courier_.probe_at) {
      return route_.batch_size;
    }
    const auto probe_at = *courier_.probe_at;
    if (relay_clock::now() >= probe_at) {
      return 1;
    }
    room_made_.wait_until(lock, stop, probe_at, [this] { return !courier_.probe_at; });
  }
  return 0;
}

void ledger::add(std::unique_ptr<batch> fetched) {
  {
    const std::scoped_lock lock{mutex_};
    for (const auto &next : fetched->deliveries) {
      held_.insert(next.receipt);
    }
    if (!delivering_) {
      give_back_held();
      return;
    }
    memory_ += fetched->memory();
    inbox_.push_back(std::move(fetched));
  }
  bell_.ring();
}

void ledger::end_fetching() {
  const std::scoped_lock lock{mutex_};
  fetching_ = false;
  results_ready_.notify_one();
  bell_.ring();
}

ledger::intake ledger::take() {
  bell_.reset();
  const std::scoped_lock lock{mutex_};
  // Counted as queued until the courier says otherwise, or the fetcher would run ahead of it.
  for (const auto &taken : inbox_) {
    courier_.queued += route_.to.concurrency ? taken->deliveries.size() : 0;
  }
  intake taken{.batches = std::exchange(inbox_, {}), .is_last = !fetching_};
  offer_room();
  return taken;
}

void ledger::record(settlement &results, const courier_state &state) {
  const std::scoped_lock lock{mutex_};
  for (const auto receipt : results.delivered) {
    held_.erase(receipt);
  }
  outcomes_[static_cast<std::size_t>(outcome::delivered)] += results.delivered.size();
  for (const auto &[receipt, result] : results.failed) {
    held_.erase(receipt);
    ++outcomes_[static_cast<std::size_t>(result.kind)];
  }
  for (const auto receipt : results.unsent) {
    held_.erase(receipt);
  }
  if (results.size() > 0) {
    const bool is_first = results_.size() == 0;
    results_.take_from(results);
    if (is_first || is_worth_settling()) {
      results_ready_.notify_one();
    }
  }
  memory_ -= state.freed_memory;
  courier_ = state;
  courier_seen_ = relay_clock::now();
  offer_room();
}

void ledger::end_delivering() {
  const std::scoped_lock lock{mutex_};
  delivering_ = false;
  results_ready_.notify_one();
}

bool ledger::is_worth_settling() const {
  return held_.empty() || results_.size() >= route_.batch_size;
}

bool ledger::collect(settlement &into, relay_clock::time_point deadline) {
  std::unique_lock lock{mutex_};
  results_ready_.wait_until(lock, deadline, [this] { return results_.size() > 0 || has_ended(); });
  // A transaction for each few results would cost more than their delivery.
  constexpr std::chrono::milliseconds linger{5};
  results_ready_.wait_until(lock, std::min(deadline, relay_clock::now() + linger),
                            [this] { return is_worth_settling(); });
  into.take_from(results_);
  offer_room();
  return !has_ended();
}

std::vector<std::int64_t> ledger::held() const {
  const std::scoped_lock lock{mutex_};
  return {held_.begin(), held_.end()};
}

bool ledger::is_stuck() const {
  const std::scoped_lock lock{mutex_};
  return is_overdue();
}

void ledger::abandon() {
  const std::scoped_lock lock{mutex_};
  delivering_ = false;
  give_back_held();
}

void ledger::give_back_held() {
  results_.unsent.insert(results_.unsent.end(), held_.begin(), held_.end());
  held_.clear();
  results_ready_.notify_one();
}

route_figures ledger::figures() const {
  const std::scoped_lock lock{mutex_};
  return {
      .outcomes = outcomes_, .held = held_.size(), .sink_up = !courier_.probe_at && !is_overdue()};
}

}  // namespace idem::cli
