// The system under test: a server, relays, the database that they deliver to, and the network.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "support/support.hpp"
#include "torture/history.hpp"

namespace idem::test::torture {

/// Clients may use the members from direct() to writes_refused. The rest are for one thread.
class stage {
 public:
  stage();

  /// The current primary.
  [[nodiscard]] endpoint direct() const;
  /// The same, through the network that faults act on.
  [[nodiscard]] endpoint networked() const { return network.at(); }
  tick now() { return ++clock_; }
  /// While set, clients leave their transactions prepared, and nobody settles them.
  std::atomic<bool> holds_prepared = false;
  /// The calls recorded so far.
  std::atomic<std::int64_t> operations = 0;
  /// The transactions that have met a full disk.
  std::atomic<std::int64_t> writes_refused = 0;

  [[nodiscard]] cluster &primary() { return *primary_; }
  /// Sends every client to a promoted standby, and removes the old primary.
  void fail_over_to(std::unique_ptr<cluster> promoted);

  static constexpr int relay_count = 2;
  [[nodiscard]] process &relay(int number) { return *relays_.at(number); }
  /// Kills it if it still runs.
  void restart_relay(int number);

  /// Once the clients have stopped: waits for the relays, and adds all but transactions and faults.
  void finish(history &recorded);

 private:
  void settle_prepared_transactions(const std::stop_token &stop) const;

  std::atomic<tick> clock_ = 0;
  std::unique_ptr<cluster> primary_;
  std::atomic<int> port_;
  std::string earlier_logs_;
  database consumer_;

 public:
  proxy network;
  proxy consumer_network;

 private:
  std::array<std::optional<process>, relay_count> relays_;
  std::jthread transaction_manager_;
};

}  // namespace idem::test::torture
