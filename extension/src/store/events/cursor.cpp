#include "store/events/cursor.hpp"

#include "store/events/cursor_hints.hpp"
#include "store/events/scan.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace idem::store {
namespace {

struct NamedCursor {
  Oid table;
  std::string_view topic;
  Cursor cursor;
};

struct Cursors {
  Array<NamedCursor> all;
  Places places;
  TimestampTz born = now();
  Duration longest_use = 0;

  // A restore or a subscription writes rows without a hint, so every cursor starts afresh now and
  // then, but seldom enough for that to take a small part of the time.
  [[nodiscard]] bool are_stale(TimestampTz time) const {
    return time < born || time - born > std::max(10 * kSecond, 200 * longest_use);
  }
};

MemoryContext cursor_memory = nullptr;
Cursors *cursors = nullptr;
std::optional<TimestampTz> borrowed_at;

void forget_cursors_on_rollback(XactEvent event, void * /*argument*/) {
  if (passed_own_removal && (event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)) {
    cursors = nullptr;
  }
  if (event == XACT_EVENT_COMMIT || cursors == nullptr) {
    passed_own_removal = false;
  }
}

void forget_cursors_on_partial_rollback(SubXactEvent event, SubTransactionId /*own*/,
                                        SubTransactionId /*parent*/, void * /*argument*/) {
  if (passed_own_removal && event == SUBXACT_EVENT_ABORT_SUB) {
    cursors = nullptr;
  }
}

void start_afresh() {
  if (cursor_memory == nullptr) {
    RegisterXactCallback(forget_cursors_on_rollback, nullptr);
    RegisterSubXactCallback(forget_cursors_on_partial_rollback, nullptr);
    cursor_memory = AllocSetContextCreate(TopMemoryContext, "idem cursors", ALLOCSET_DEFAULT_SIZES);
  }
  cursors = nullptr;
  MemoryContextReset(cursor_memory);
  MemoryContext caller = MemoryContextSwitchTo(cursor_memory);
  cursors = new (palloc(sizeof(Cursors))) Cursors;
  MemoryContextSwitchTo(caller);
}

void rewind_cursor(Cursor &cursor) {
  cursor.open.truncate(0);
  cursor.open.add({PG_INT64_MIN, PG_INT64_MAX});
  while (!cursor.shelves.empty()) {
    cursor.remove_shelf(cursor.shelves.size() - 1);
  }
}

}  // namespace

Shelf &Cursor::shelve(uint64 id, int64 position, std::optional<std::string_view> key) {
  if (const std::optional<size_t> place = shelf_places.find(id)) {
    Shelf &shelf = shelves[*place];
    shelf.span = {std::min(shelf.span.first, position), std::max(shelf.span.last, position)};
    shelf.is_awake = false;
    return shelf;
  }
  MemoryContext caller = MemoryContextSwitchTo(cursor_memory);
  auto *copy = reinterpret_cast<text *>(DatumGetPointer(text_value_or_null(key).value));
  MemoryContextSwitchTo(caller);
  shelf_places.set(id, shelves.size());
  return shelves.add({id, {position, position}, copy, std::nullopt, false});
}

void Cursor::remove_shelf(size_t place) {
  const Shelf removed = shelves[place];
  shelves[place] = shelves.back();
  shelf_places.set(shelves[place].id, place);
  shelf_places.erase(removed.id);
  shelves.truncate(shelves.size() - 1);
  if (removed.key != nullptr) {
    pfree(removed.key);
  }
}

void Cursor::catch_up(const Table &table, int64 horizon) {
  const Shared::TableWatch watch = announce_reading(table, horizon);
  if (watch.serial == 0 || watch.serial != watch_serial ||
      watch.late_count - late_count > watch.late.size()) {
    rewind_cursor(*this);
  } else {
    for (; late_count < watch.late_count; ++late_count) {
      const int64 position = watch.late[late_count % watch.late.size()];
      open.add({position, position});
    }
  }
  watch_serial = watch.serial;
  late_count = watch.late_count;
}

Cursor &borrow_cursor(const Table &table, std::string_view topic) {
  const TimestampTz time = now();
  if (cursors == nullptr || borrowed_at || cursors->are_stale(time)) {
    start_afresh();
  }
  borrowed_at = time;
  const Oid id = RelationGetRelid(table.relation());
  uint64 hash = hash_bytes_extended(reinterpret_cast<const uint8 *>(topic.data()),
                                    static_cast<int>(topic.size()), id);
  for (; const std::optional<size_t> place = cursors->places.find(hash); ++hash) {
    if (NamedCursor &found = cursors->all[*place]; found.table == id && found.topic == topic) {
      return found.cursor;
    }
  }
  MemoryContext caller = MemoryContextSwitchTo(cursor_memory);
  cursors->places.set(hash, cursors->all.size());
  Cursor &cursor = cursors->all.add({id, c_string(topic), {}}).cursor;
  MemoryContextSwitchTo(caller);
  rewind_cursor(cursor);
  return cursor;
}

void return_cursor() {
  // A trigger on the table may have rolled back a subtransaction meanwhile.
  if (cursors != nullptr) {
    cursors->longest_use = std::max(cursors->longest_use, between(*borrowed_at, now()));
  }
  borrowed_at.reset();
}

}  // namespace idem::store
