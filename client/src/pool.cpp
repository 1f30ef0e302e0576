#include "pool.hpp"

#include <stdexcept>
#include <utility>

#include "backoff.hpp"

namespace idem::detail {

pool::loan::~loan() {
  if (!session_->reset()) {
    session_.reset();
  }
  // An emptied slot goes first too: after a restart the idle sessions are just as dead, and a retry
  // should not have to work through them.
  lender_.give_back(std::move(session_), turn::next);
}

pool::pool(std::string connection_string, client_options options)
    : connection_string_{std::move(connection_string)},
      options_{std::move(options)},
      free_(options_.pool_size) {
  if (free_.empty()) {
    throw std::invalid_argument{"pool_size must be at least 1"};
  }
  const loan first{*this};
}

pool::slot pool::take() {
  slot taken = wait_for_slot();
  if (taken) {
    return taken;
  }
  try {
    taken = std::make_unique<session>(connection_string_);
    if (options_.on_connect) {
      options_.on_connect(taken->for_work());
    }
    return taken;
  } catch (...) {
    // If the server is full, the sessions that are already open should be tried first.
    give_back(nullptr, turn::last);
    throw;
  }
}

pool::slot pool::wait_for_slot() {
  std::unique_lock lock{mutex_};
  if (!free_.empty()) {
    slot taken = std::move(free_.front());
    free_.pop_front();
    return taken;
  }
  waiter me;
  waiters_.push_back(&me);
  me.served.wait_until(lock, time_after(options_.pool_timeout),
                       [&me] { return me.given.has_value(); });
  if (!me.given) {
    std::erase(waiters_, &me);
    throw pool_exhausted{"all " + std::to_string(options_.pool_size) +
                         " pooled connections stayed busy; raise pool_size or pool_timeout"};
  }
  return std::move(*me.given);
}

void pool::give_back(slot returned, turn place) {
  const std::lock_guard lock{mutex_};
  if (!waiters_.empty()) {
    waiters_.front()->given = std::move(returned);
    waiters_.front()->served.notify_one();
    waiters_.pop_front();
  } else if (place == turn::next) {
    free_.push_front(std::move(returned));
  } else {
    free_.push_back(std::move(returned));
  }
}

}  // namespace idem::detail
