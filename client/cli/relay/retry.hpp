#pragma once

#include <atomic>
#include <chrono>
#include <stop_token>
#include <string>

#include "database.hpp"
#include "log.hpp"

namespace idem::cli {

using relay_clock = std::chrono::steady_clock;

/// Pauses that double from a twentieth of a second to five seconds.
class backoff {
 public:
  std::chrono::milliseconds next();
  void reset() { failures_ = 0; }

 private:
  unsigned failures_ = 0;
};

/// Returns false, and sooner, if asked to stop.
bool pause_for(const std::stop_token &stop, std::chrono::milliseconds time);

/// Keeps one thread's use of a database going through outages, and logs them.
class database_guard {
 public:
  explicit database_guard(std::string task) : task_{std::move(task)} {}

  /// Runs `work` once. If it throws database_error, pauses and returns false.
  template <typename Work>
  bool attempt(const std::stop_token &stop, Work work) {
    try {
      work();
    } catch (const database_error &error) {
      pause_for(stop, failed(error));
      return false;
    }
    succeeded();
    return true;
  }

  /// For any thread.
  [[nodiscard]] bool is_working() const { return working_; }

 private:
  std::chrono::milliseconds failed(const database_error &error);
  void succeeded();

  std::string task_;
  backoff backoff_;
  sparing_log log_;
  std::atomic<bool> working_ = true;
};

}  // namespace idem::cli
