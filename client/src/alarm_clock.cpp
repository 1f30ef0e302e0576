#include "alarm_clock.hpp"

namespace idem::detail {

alarm_clock::alarm alarm_clock::set(clock::time_point at, std::function<bool()> ring) {
  const std::lock_guard guard{mutex_};
  if (!thread_.joinable()) {
    thread_ = std::jthread{[this](const std::stop_token &stop) { keep_time(stop); }};
  }
  const alarm made{at, alarms_set_++};
  alarms_.emplace(made, std::move(ring));
  // Most alarms are cancelled long before their time, and need never wake the thread.
  if (at < wakes_at_) {
    wakes_at_ = at;
    changed_.notify_one();
  }
  return made;
}

void alarm_clock::cancel(const alarm &which) {
  const std::lock_guard guard{mutex_};
  alarms_.erase(which);
}

void alarm_clock::keep_time(const std::stop_token &stop) {
  constexpr std::chrono::milliseconds retry_pause{10};
  constexpr std::chrono::hours longest_sleep{1};
  std::unique_lock guard{mutex_};
  while (!stop.stop_requested()) {
    const clock::time_point now = clock::now();
    while (!alarms_.empty() && alarms_.begin()->first.first <= now && alarms_.begin()->second()) {
      alarms_.erase(alarms_.begin());
    }
    const clock::time_point next =
        alarms_.empty() ? now + longest_sleep : alarms_.begin()->first.first;
    const clock::time_point planned = wakes_at_ = next > now ? next : now + retry_pause;
    changed_.wait_until(guard, stop, planned, [&] { return wakes_at_ < planned; });
  }
}

}  // namespace idem::detail
