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
  // store/events/cursor_hints.hpp explains these.
  struct TableWatch {
    Oid database;
    Oid table;
    uint64 serial;
    uint64 last_used;
    int64 horizon;
    uint64 late_count;
    std::array<int64, 32> late;
  };

  // False in the stand-in of a backend that found no room in shared memory.
  bool is_shared;
  std::array<Wakeup, 64> wakeups;
  slock_t purge_mutex;
  std::array<PurgeTurn, 128> purge_turns;
  pg_atomic_uint64 last_event_tick;
  slock_t watch_mutex;
  uint64 watch_uses;
  std::array<TableWatch, 64> watches;
  std::array<pg_atomic_uint32, 512> key_generations;
};

// The first call must not come from a commit or abort callback.
Shared &shared();

}  // namespace idem
