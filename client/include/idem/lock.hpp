// Locks with leases and fences.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "idem/client.hpp"
#include "idem/errors.hpp"
#include "idem/types.hpp"

namespace idem {

inline constexpr duration default_lock_lease = std::chrono::seconds{30};

/// Someone else has the lock, and the wait ran out or was cancelled.
struct lock_busy : error {
  using error::error;
};

struct lock_options {
  /// How long the lock outlives a holder that dies. It is renewed three times in each lease.
  duration lease = default_lock_lease;
  /// How long to wait for another holder.
  duration wait{};
  /// Ends the wait within a tenth of a second.
  std::stop_token cancel{};
  /// Called once, on another thread, if the lock is lost before its release. It must not throw, or
  /// destroy the lock.
  std::function<void()> on_lost{};
};

/// A lock that renews itself until it is released or destroyed. Its client must outlive it, and
/// stay where it is. Its const members are thread-safe.
class lock {
 public:
  /// Throws lock_busy.
  [[nodiscard]] lock(client &db, const std::string &name, const lock_options &options = {});
  /// Empty where the constructor throws lock_busy.
  [[nodiscard]] static std::optional<lock> try_acquire(client &db, const std::string &name,
                                                       const lock_options &options = {});
  lock(lock &&other) noexcept;
  lock &operator=(lock &&other) noexcept;
  /// Releases. If the server cannot be reached, the lock ends with its lease.
  ~lock();

  /// Higher than that of every earlier holder. Pass it to systems that can refuse a lower one.
  [[nodiscard]] std::int64_t fence() const;

  /// False for good once the lock is released, a renewal is refused, or a lease has passed since
  /// the last successful renewal was sent. It asks nobody, so guard writes with check.
  [[nodiscard]] bool held() const;

  /// Throws stale_fence unless the lock is held. Nobody can then take it over until `tx` ends.
  void check(pqxx::transaction_base &tx) const;

  /// False if the server no longer had the lock under this fence.
  bool release();

 private:
  class holding;
  explicit lock(std::unique_ptr<holding> acquired);
  [[nodiscard]] const holding &acquisition() const;

  std::unique_ptr<holding> holding_;
};

// The lock functions of the extension, each one statement in the caller's transaction.

/// The fence, or nothing if another owner has the lock. `owner` names one acquisition.
[[nodiscard]] std::optional<std::int64_t> lock_acquire(pqxx::transaction_base &tx,
                                                       std::string_view name,
                                                       std::string_view owner,
                                                       duration lease = default_lock_lease,
                                                       duration wait = {});

/// False if the lock is lost. The lease is by default the one it was acquired with.
[[nodiscard]] bool lock_renew(pqxx::transaction_base &tx, std::string_view name, std::int64_t fence,
                              std::optional<duration> lease = {});

/// False if the fence no longer held the lock.
[[nodiscard]] bool lock_release(pqxx::transaction_base &tx, std::string_view name,
                                std::int64_t fence);

/// As lock::check.
void lock_check(pqxx::transaction_base &tx, std::string_view name, std::int64_t fence);

}  // namespace idem
