// Pauses between the attempts of one call.
#pragma once

#include <chrono>
#include <optional>

#include "idem/types.hpp"

namespace idem::detail {

/// The time `length` from now, within what the clock can count.
[[nodiscard]] std::chrono::steady_clock::time_point time_after(duration length);

class backoff {
 public:
  /// The deadline counts from the first pause, so that slow work is retried like any other.
  explicit backoff(duration deadline) : allowed_{deadline} {}

  /// Sleeps for a random time that grows with each call. False, at once, past the deadline.
  [[nodiscard]] bool pause();

 private:
  duration allowed_;
  duration longest_pause_ = std::chrono::milliseconds{2};
  std::optional<std::chrono::steady_clock::time_point> end_;
};

}  // namespace idem::detail
