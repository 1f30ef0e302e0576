#pragma once

#include <array>
#include <chrono>

namespace idem::cli {

/// Lets any thread wake one that is waiting for sockets.
class doorbell {
 public:
  doorbell();
  ~doorbell();
  doorbell(const doorbell &) = delete;
  doorbell &operator=(const doorbell &) = delete;

  void ring() const;
  void reset() const;
  /// Returns when the bell has rung, `other` is readable, or the time is up.
  void wait(std::chrono::milliseconds timeout, int other = -1) const;

  [[nodiscard]] int read_end() const { return pipe_[0]; }
  [[nodiscard]] int write_end() const { return pipe_[1]; }

 private:
  std::array<int, 2> pipe_{};
};

}  // namespace idem::cli
