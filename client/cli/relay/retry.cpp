#include "relay/retry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

namespace idem::cli {

std::chrono::milliseconds backoff::next() {
  using namespace std::chrono_literals;
  failures_ = std::min(failures_ + 1, 8U);
  return std::min<std::chrono::milliseconds>(25ms * (1U << failures_), 5s);
}

bool pause_for(const std::stop_token &stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock{mutex};
  std::condition_variable_any{}.wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

std::chrono::milliseconds database_guard::failed(const database_error &error) {
  if (error.sqlstate.starts_with("40")) {  // lost a race, which is no fault
    return std::chrono::milliseconds{1};
  }
  working_ = false;
  log_.warn(fmt::format("{} failed, and will be tried again: {}", task_, error.with_hint()));
  return backoff_.next();
}

void database_guard::succeeded() {
  backoff_.reset();
  if (!working_.exchange(true)) {
    log_info(task_ + " works again");
  }
}

}  // namespace idem::cli
