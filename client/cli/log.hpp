#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace idem::cli {

// The relay's log: one line an entry, on standard error.
void log_info(std::string_view message);
void log_warning(std::string_view message);
void log_error(std::string_view message);

/// Warns at most once a second, so that a failing backlog cannot flood the log. For one thread.
class sparing_log {
 public:
  void warn(std::string_view message);

 private:
  std::chrono::steady_clock::time_point quiet_until_;
  std::size_t left_out_ = 0;
};

}  // namespace idem::cli
