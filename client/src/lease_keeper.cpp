#include "lease_keeper.hpp"

#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>

namespace idem::detail {
namespace {

/// A little short, in case the server's clock runs faster, and within what this clock can count.
duration trusted_part(duration lease) {
  return std::min<duration>(lease - lease / 100, std::chrono::years{100});
}

}  // namespace

client &reserve_pool::of(client &db) {
  reserve_pool &reserve = *db.reserve_;
  const std::lock_guard guard{reserve.mutex_};
  if (!reserve.client_) {
    client_options options = db.options();
    // One renewal that hangs should not hold up all the others.
    options.pool_size = std::max<std::size_t>(options.pool_size, 2);
    reserve.client_.emplace(db.connection_string(), std::move(options));
  }
  return *reserve.client_;
}

alarm_clock &reserve_pool::alarms_of(client &db) {
  reserve_pool &reserve = *db.reserve_;
  const std::lock_guard guard{reserve.alarms_mutex_};
  reserve.abandon_inherited_alarms();
  if (!reserve.alarms_) {
    reserve.alarms_ = std::make_unique<alarm_clock>();
    reserve.alarms_process_ = getpid();
  }
  return *reserve.alarms_;
}

// A fork leaves the clock without its thread, so it can be neither used nor destroyed.
void reserve_pool::abandon_inherited_alarms() {
  if (alarms_process_ != getpid()) {
    std::ignore = alarms_.release();
  }
}

lease_keeper::lease_keeper(client &db, duration lease, clock::time_point asked_at, renewal renew,
                           std::function<void()> on_lost)
    : db_{db}, lease_{trusted_part(lease)}, renew_{std::move(renew)}, ends_at_{asked_at + lease_} {
  // At once, so that the holder hears of the loss even if no renewer can be started.
  if (on_lost) {
    watcher_ = std::jthread{[this, tell = std::move(on_lost)] { await_loss(tell); }};
  }
  try {
    first_renewal_ =
        reserve_pool::alarms_of(db).set(asked_at + lease_ / 3, [this] { return start_renewer(); });
  } catch (...) {
    stop();
    throw;
  }
}

lease_keeper::~lease_keeper() {
  stop();
  reserve_pool::alarms_of(db_).cancel(first_renewal_);
}

bool lease_keeper::start_renewer() noexcept {
  try {
    renewer_ = std::jthread{[this] { keep_renewing(); }};
    return true;
  } catch (const std::exception &) {
    return false;
  }
}

bool lease_keeper::is_live() const {
  return phase_ == phase::renewing && clock::now() < ends_at_;
}

bool lease_keeper::held() const {
  const std::lock_guard guard{mutex_};
  return is_live();
}

void lease_keeper::stop() {
  const std::lock_guard guard{mutex_};
  if (phase_ == phase::renewing) {
    phase_ = is_live() ? phase::stopped : phase::lost;
  }
  changed_.notify_all();
}

std::optional<bool> lease_keeper::try_renewal() const {
  try {
    return reserve_pool::of(db_).transact(
        renew_, {.isolation = isolation::read_committed, .retry_deadline = duration{}});
  } catch (const claim_not_held &) {
    return false;
  } catch (const std::exception &) {
    return std::nullopt;
  }
}

void lease_keeper::keep_renewing() {
  const duration retry_pause = std::min<duration>(lease_ / 20, std::chrono::seconds{1});
  clock::time_point due = clock::now();
  std::unique_lock guard{mutex_};
  while (!changed_.wait_until(guard, due, [this] { return !is_live(); })) {
    guard.unlock();
    const clock::time_point asked_at = clock::now();
    const std::optional<bool> renewed = try_renewal();
    guard.lock();
    if (!renewed) {
      due = clock::now() + retry_pause;
    } else if (*renewed && is_live()) {
      ends_at_ = asked_at + lease_;
      due = asked_at + lease_ / 3;
    } else if (phase_ == phase::renewing) {
      phase_ = phase::lost;
      changed_.notify_all();
    }
  }
}

void lease_keeper::await_loss(const std::function<void()> &on_lost) {
  std::unique_lock guard{mutex_};
  while (is_live()) {
    changed_.wait_until(guard, clock::time_point{ends_at_});
  }
  if (phase_ != phase::stopped) {
    guard.unlock();
    on_lost();
  }
}

}  // namespace idem::detail
