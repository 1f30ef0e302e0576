#include "base/waiting.hpp"

#include "base/shared.hpp"

extern "C" {
#include "port/pg_bitutils.h"
#include "utils/wait_event.h"
}

namespace idem {
namespace {

// A bit for each of Shared::wakeups.
uint64 pending_signals = 0;
static_assert(std::tuple_size_v<decltype(Shared::wakeups)> == 64);

size_t index_of(Channel channel) {
  return (static_cast<uint32>(channel) + MyDatabaseId) % shared().wakeups.size();
}

void send_signals(XactEvent event, void * /*argument*/) {
  if (event == XACT_EVENT_COMMIT) {
    for (; pending_signals != 0; pending_signals &= pending_signals - 1) {
      Shared::Wakeup &wakeup = shared().wakeups[pg_rightmost_one_pos64(pending_signals)];
      pg_atomic_fetch_add_u32(&wakeup.signals, 1);
      ConditionVariableBroadcast(&wakeup.sleepers);
    }
  } else if (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE) {
    pending_signals = 0;
  }
}

}  // namespace

void signal_at_commit(Channel channel) {
  static bool registered = false;
  if (!registered) {
    RegisterXactCallback(send_signals, nullptr);
    registered = true;
  }
  pending_signals |= uint64{1} << index_of(channel);
}

Wait::Wait(Channel channel, Duration timeout) : channel_{channel} {
  if (timeout > 0) {
    deadline_ = after(now(), timeout);
    signals_seen_ = pg_atomic_read_u32(&shared().wakeups[index_of(channel)].signals);
    pg_memory_barrier();
  }
}

Duration Wait::left() const {
  return deadline_ == DT_NOBEGIN ? 0 : between(now(), deadline_);
}

bool Wait::pause(Duration longest) {
  CHECK_FOR_INTERRUPTS();
  const Duration remaining = left();
  if (remaining == 0) {
    return false;
  }
  Shared::Wakeup &wakeup = shared().wakeups[index_of(channel_)];
  ConditionVariablePrepareToSleep(&wakeup.sleepers);
  if (pg_atomic_read_u32(&wakeup.signals) == signals_seen_) {
    const Duration sleep = std::clamp<Duration>(longest, 1, remaining);
    ConditionVariableTimedSleep(&wakeup.sleepers, (sleep + kMillisecond - 1) / kMillisecond,
                                PG_WAIT_EXTENSION);
  }
  ConditionVariableCancelSleep();
  signals_seen_ = pg_atomic_read_u32(&wakeup.signals);
  pg_memory_barrier();
  return true;
}

}  // namespace idem
