// Clients that use every feature, and meet on the same keys.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "torture/caller.hpp"

namespace idem::test::torture {

/// Starts its clients at once.
class workload {
 public:
  workload(stage &system, std::int64_t seed);

  /// Stops the clients, and returns what they did.
  std::vector<transaction> finish();

  /// Tokens or event ids that one client shows to the others.
  class board {
   public:
    void post(const batch &items);
    /// Recent ones, by key.
    [[nodiscard]] batch sample(dice &random) const;

   private:
    mutable std::mutex mutex_;
    std::deque<item> recent_;
  };

  /// What the clients share.
  struct commons {
    stage &system;
    client pool;
    /// For each scenario, how many keys it has drawn.
    std::array<std::atomic<std::int64_t>, 16> drawn{};
    /// The last number given to an event, or to a token without an intent.
    std::atomic<std::int64_t> serial = 0;
    board tokens{};
    board event_ids{};
  };

 private:
  commons shared_;
  std::vector<std::vector<transaction>> recorded_;
  std::vector<std::jthread> clients_;
};

}  // namespace idem::test::torture
