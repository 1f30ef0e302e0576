#include "base/shared.hpp"

extern "C" {
#include "storage/lwlock.h"
#include "storage/shmem.h"
}

namespace idem {
namespace {

Shared *initialized(Shared *state, bool is_shared) {
  state->is_shared = is_shared;
  for (Shared::Wakeup &wakeup : state->wakeups) {
    ConditionVariableInit(&wakeup.sleepers);
    pg_atomic_init_u32(&wakeup.signals, 0);
  }
  SpinLockInit(&state->purge_mutex);
  state->purge_turns = {};
  pg_atomic_init_u64(&state->last_event_tick, 0);
  SpinLockInit(&state->watch_mutex);
  state->watch_uses = 0;
  state->watches = {};
  for (pg_atomic_uint32 &generation : state->key_generations) {
    pg_atomic_init_u32(&generation, 0);
  }
  return state;
}

// ShmemInitStruct reports a lack of space as an error, having released all that it held.
Shared *attach() {
  Shared *volatile state = nullptr;
  MemoryContext context = CurrentMemoryContext;
  LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
  const uint32 holdoffs = InterruptHoldoffCount;
  PG_TRY();
  {
    bool found = false;
    auto *memory = static_cast<Shared *>(ShmemInitStruct("idem 0.1", sizeof(Shared), &found));
    state = found ? memory : initialized(memory, true);
  }
  PG_CATCH();
  {
    MemoryContextSwitchTo(context);
    FlushErrorState();
    InterruptHoldoffCount = holdoffs;
  }
  PG_END_TRY();
  LWLockRelease(AddinShmemInitLock);
  return state;
}

}  // namespace

Shared &shared() {
  static Shared *state = nullptr;
  if (state == nullptr) {
    state = attach();
  }
  if (state == nullptr) {
    static Shared unshared;
    state = initialized(&unshared, false);
  }
  return *state;
}

}  // namespace idem
