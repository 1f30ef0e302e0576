// Renewing a lease in the background, and knowing when it may have run out.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "alarm_clock.hpp"
#include "idem/client.hpp"

namespace idem::detail {

/// For statements that only keep the books of a claim or a lock.
inline constexpr transaction_options bookkeeping{.isolation = isolation::read_committed,
                                                 .idempotent = true};

/// What a client keeps for renewals: connections that work never takes, so that a full pool cannot
/// starve one, and the clock that says when the first is due.
class reserve_pool {
 public:
  /// The first call connects, and can throw as the constructor of a client does.
  [[nodiscard]] static client &of(client &db);
  [[nodiscard]] static alarm_clock &alarms_of(client &db) { return db.reserve_->alarms_; }

 private:
  std::mutex mutex_;
  std::optional<client> client_;
  alarm_clock alarms_;
};

/// Most leases are given up before their first renewal, so its threads start only when that is due.
class lease_keeper {
 public:
  using clock = std::chrono::steady_clock;
  /// False, or claim_not_held, if the lease is gone. After any other exception it is tried again.
  using renewal = std::function<bool(pqxx::transaction_base &)>;

  /// `asked_at` is from before the request that started the lease was sent, so the lease ends here
  /// no later than on the server.
  lease_keeper(client &db, duration lease, clock::time_point asked_at, renewal renew,
               std::function<void()> on_lost = {});
  lease_keeper(const lease_keeper &) = delete;
  lease_keeper &operator=(const lease_keeper &) = delete;
  ~lease_keeper();

  /// Once false, always false.
  [[nodiscard]] bool held() const;
  /// Ends the renewals, without counting as a loss. One may still be in flight.
  void stop();

 private:
  enum class phase { renewing, lost, stopped };

  [[nodiscard]] bool is_live() const;
  [[nodiscard]] std::optional<bool> try_renewal() const;
  bool start_threads() noexcept;
  void keep_renewing();
  void await_loss();

  client &db_;
  const duration lease_;
  const renewal renew_;
  const std::function<void()> on_lost_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  phase phase_ = phase::renewing;
  clock::time_point ends_at_;
  // Late, so that they are joined first. The watcher is apart because a renewal can hang.
  std::jthread renewer_;
  std::jthread watcher_;
  // Set after all that it uses is made.
  const alarm_clock::alarm first_renewal_;
};

}  // namespace idem::detail
