#include "store/events/cursor_hints.hpp"

namespace idem::store {
namespace {

Shared::TableWatch *find_watch(Shared &state, Oid table) {
  auto *watch = std::find_if(state.watches.begin(), state.watches.end(), [&](const auto &entry) {
    return entry.table == table && entry.database == MyDatabaseId;
  });
  return watch == state.watches.end() ? nullptr : watch;
}

pg_atomic_uint32 &generation_of(uint64 key_hash) {
  auto &generations = shared().key_generations;
  return generations[(key_hash >> 32) % generations.size()];
}

}  // namespace

void note_entry(const Table &table, int64 position) {
  Shared &state = shared();
  SpinLockAcquire(&state.watch_mutex);
  Shared::TableWatch *watch = find_watch(state, RelationGetRelid(table.relation()));
  if (watch != nullptr && position <= watch->horizon) {
    watch->late[watch->late_count++ % watch->late.size()] = position;
  }
  SpinLockRelease(&state.watch_mutex);
}

Shared::TableWatch announce_reading(const Table &table, int64 horizon) {
  Shared &state = shared();
  if (!state.is_shared) {
    return {};
  }
  const Oid id = RelationGetRelid(table.relation());
  SpinLockAcquire(&state.watch_mutex);
  const uint64 use = ++state.watch_uses;
  Shared::TableWatch *watch = find_watch(state, id);
  if (watch == nullptr) {
    watch =
        std::min_element(state.watches.begin(), state.watches.end(),
                         [](const auto &a, const auto &b) { return a.last_used < b.last_used; });
    *watch = {MyDatabaseId, id, use, use, horizon, 0, {}};
  }
  watch->last_used = use;
  watch->horizon = std::max(watch->horizon, horizon);
  const Shared::TableWatch copy = *watch;
  SpinLockRelease(&state.watch_mutex);
  return copy;
}

uint32 key_generation(uint64 key_hash) {
  return pg_atomic_read_u32(&generation_of(key_hash));
}

void note_key_freed(uint64 key_hash) {
  pg_atomic_fetch_add_u32(&generation_of(key_hash), 1);
}

}  // namespace idem::store
