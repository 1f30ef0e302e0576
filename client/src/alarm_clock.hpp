// One thread that makes short calls at their times.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace idem::detail {

class alarm_clock {
 public:
  using clock = std::chrono::steady_clock;
  using alarm = std::pair<clock::time_point, std::uint64_t>;

  /// `ring` must not wait, or use this clock. If it returns false, it is called again shortly.
  [[nodiscard]] alarm set(clock::time_point at, std::function<bool()> ring);
  /// Once this returns, the alarm is not ringing and never will.
  void cancel(const alarm &which);

 private:
  void keep_time(const std::stop_token &stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::map<alarm, std::function<bool()>> alarms_;
  std::uint64_t alarms_set_ = 0;
  clock::time_point wakes_at_ = clock::time_point::max();
  // Started by the first alarm. Last, so that it is joined first.
  std::jthread thread_;
};

}  // namespace idem::detail
