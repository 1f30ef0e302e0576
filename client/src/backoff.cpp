#include "backoff.hpp"

#include <algorithm>
#include <random>
#include <thread>

namespace idem::detail {

using std::chrono::steady_clock;

steady_clock::time_point time_after(duration length) {
  constexpr duration longest = std::chrono::years{100};
  return steady_clock::now() + std::clamp(length, duration{}, longest);
}

bool backoff::pause() {
  if (!end_) {
    end_ = time_after(allowed_);
  }
  if (steady_clock::now() >= *end_) {
    return false;
  }
  thread_local std::minstd_rand random{std::random_device{}()};
  const duration length{
      std::uniform_int_distribution<duration::rep>{0, longest_pause_.count()}(random)};
  std::this_thread::sleep_until(std::min(time_after(length), *end_));
  longest_pause_ = std::min<duration>(2 * longest_pause_, std::chrono::milliseconds{500});
  return true;
}

}  // namespace idem::detail
