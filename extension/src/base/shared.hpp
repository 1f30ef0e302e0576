// The little that backends share. It comes from the server's spare shared memory, so nothing has
// to be preloaded, and holds only hints: without it, waits poll and each backend paces the purge.
#pragma once

#include "base/server.hpp"

extern "C" {
#include "port/atomics.h"
#include "storage/condition_variable.h"
#include "storage/spin.h"
}

namespace idem {

struct Shared {
  struct Wakeup {
    ConditionVariable sleepers;
    pg_atomic_uint32 signals;
  };
  struct PurgeTurn {
    Oid database;
    TimestampTz due;
    TimestampTz last_done;
  };

  std::array<Wakeup, 64> wakeups;
  slock_t purge_mutex;
  std::array<PurgeTurn, 128> purge_turns;
};

// The first call must not come from a commit or abort callback.
Shared &shared();

}  // namespace idem
