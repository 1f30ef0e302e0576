// Waiting, up to a timeout, for another transaction to change something.
#pragma once

#include "base/clock.hpp"

namespace idem {

// Names what is waited for in this database. Channels may collide, which only wakes a waiter early.
enum class Channel : uint32 {};

// Wakes the channel's waiters if this transaction commits. COMMIT PREPARED wakes nobody.
void signal_at_commit(Channel channel);

// Make one before the first look, so that no signal is missed:
//   for (Wait wait{channel, timeout}; !look() && wait.pause();) {}
class Wait {
 public:
  Wait(Channel channel, Duration timeout);

  // False once the timeout has passed. Otherwise sleeps until a signal, or for `longest`, since
  // not every change is signalled. A query cancel interrupts it.
  bool pause(Duration longest = 100 * kMillisecond);

  [[nodiscard]] Duration left() const;

 private:
  Channel channel_;
  TimestampTz deadline_ = DT_NOBEGIN;
  uint32 signals_seen_ = 0;
};

}  // namespace idem
