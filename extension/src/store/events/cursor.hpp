// A backend's memory of where a topic's rows can be in an index on (topic, position). Everywhere
// else it has seen only dead rows. A cursor saves time and decides nothing: a new one covers the
// whole index and gives the same answers.
#pragma once

#include "base/clock.hpp"
#include "base/containers.hpp"
#include "store/table.hpp"

namespace idem::store {

// Positions, both ends included.
struct Span {
  int64 first;
  int64 last;
};

// Rows that are not worth reading until a transaction ends or a key is free.
struct Shelf {
  // The key's hash, or the transaction's id.
  uint64 id;
  Span span;
  // Null for a transaction.
  text *key;
  // The key is blocked for as long as it has this generation.
  std::optional<uint32> generation;
  // The pass that is under way reads these rows.
  bool is_awake;
};

struct Cursor {
  // Read on every pass. In order; the last has no end.
  Array<Span> open;
  Array<Shelf> shelves;
  Places shelf_places;
  // How much of which list of late entries has been taken in.
  uint64 watch_serial = 0;
  uint64 late_count = 0;

  // Makes the shelf, or widens it to include the position. Either way it is asleep.
  Shelf &shelve(uint64 id, int64 position, std::optional<std::string_view> key);
  void remove_shelf(size_t place);
  // Opens the entries that were written behind the cursor, and announces a read up to `horizon`.
  void catch_up(const Table &table, int64 horizon);
};

// One cursor is in use at a time. An error in between forgets them all.
Cursor &borrow_cursor(const Table &table, std::string_view topic);
void return_cursor();

}  // namespace idem::store
