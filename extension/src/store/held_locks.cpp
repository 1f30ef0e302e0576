#include "store/held_locks.hpp"

extern "C" {
#include "storage/lmgr.h"
#include "utils/resowner.h"
}

namespace idem::store {
namespace {

struct HeldLock {
  Oid relation;
  LOCKMODE mode;
};

std::array<HeldLock, 32> held_locks{};
size_t held_lock_count = 0;

void watch_lock_releases() {
  static bool watching = false;
  if (!watching) {
    // Unlike a transaction callback, this comes after every other callback's use of the store.
    RegisterResourceReleaseCallback(
        [](ResourceReleasePhase phase, bool is_commit, bool is_top_level, void * /*argument*/) {
          if (phase == RESOURCE_RELEASE_LOCKS && (is_top_level || !is_commit)) {
            held_lock_count = 0;
          }
        },
        nullptr);
    watching = true;
  }
}

}  // namespace

void hold_lock(Oid relation, LOCKMODE mode) {
  for (const HeldLock &held : std::span{held_locks.data(), held_lock_count}) {
    if (held.relation == relation && held.mode >= mode) {
      return;
    }
  }
  watch_lock_releases();
  LockRelationOid(relation, mode);
  if (held_lock_count < held_locks.size()) {
    held_locks[held_lock_count++] = {relation, mode};
  }
}

}  // namespace idem::store
