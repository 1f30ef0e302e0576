// Renewing a lease in the background, and knowing when it may have run out.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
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
  [[nodiscard]] static alarm_clock &alarms_of(client &db);

  reserve_pool() = default;
  reserve_pool(const reserve_pool &) = delete;
  reserve_pool &operator=(const reserve_pool &) = delete;
  ~reserve_pool() { abandon_inherited_alarms(); }

 private:
  void abandon_inherited_alarms();

  std::mutex mutex_;
  std::optional<client> client_;
  // Apart, because the other is held while connecting.
  std::mutex alarms_mutex_;
  std::unique_ptr<alarm_clock> alarms_;
  pid_t alarms_process_ = 0;
};

/// Most leases are given up before their first renewal, so the renewer starts only when it is due.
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
  bool start_renewer() noexcept;
  void keep_renewing();
  void await_loss(const std::function<void()> &on_lost);

  client &db_;
  const duration lease_;
  const renewal renew_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  phase phase_ = phase::renewing;
  clock::time_point ends_at_;
  alarm_clock::alarm first_renewal_;
  // Last, so that they are joined first. The watcher is apart because a renewal can hang.
  std::jthread renewer_;
  std::jthread watcher_;
};

}  // namespace idem::detail
