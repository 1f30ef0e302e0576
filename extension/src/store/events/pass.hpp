// One reading of a topic's rows in the order of their positions, under the active snapshot. It
// skips what the backend's cursor knows to be dead or not worth reading, and moves the cursor on.
//
//   Pass pass{table, index, topic};
//   pass.wake_keys(test);
//   while (const Sighted *row = pass.next()) {...}
//   pass.finish();
#pragma once

#include "store/events/cursor.hpp"
#include "store/events/cursor_hints.hpp"
#include "store/events/scan.hpp"

namespace idem::store {

// Whether something holds a key back: nothing; something that may go at any moment; or a parked
// event, whose removal changes the key's generation.
enum class Block { none, for_now, until_freed };

enum class Pending { hidden, shown };

class Pass {
 public:
  // The index is on (topic, position). Without `until`, the pass reads to the topic's end.
  Pass(const Table &table, size_t index, std::string_view topic,
       std::optional<int64> until = std::nullopt, Pending pending = Pending::hidden);
  // Can be called before the end.
  void finish();

  // Every pass returns a row again for as long as it exists, unless it is shelved.
  const Sighted *next();

  // `test` maps a key and its hash to a Block. Call this before the first row.
  template <typename Test>
  void wake_keys(Test test) {
    for (Shelf &shelf : cursor_->shelves) {
      if (shelf.key != nullptr && shelf.generation != key_generation(shelf.id)) {
        shelf.is_awake =
            !is_blocked(bytes_of(PointerGetDatum(shelf.key)), shelf.id, test, shelf.generation);
      }
    }
  }

  // If the current row's key is blocked, later passes skip the row until wake_keys finds it free.
  template <typename Test>
  bool shelve_if_blocked(std::string_view key, uint64 hash, Test test) {
    const std::optional<size_t> place = cursor_->shelf_places.find(hash);
    std::optional<uint32> generation;
    // A key that was blocked at the start stays so, since its earlier rows are being skipped.
    if (place && !cursor_->shelves[*place].is_awake) {
      generation = cursor_->shelves[*place].generation;
    } else if (!is_blocked(key, hash, test, generation)) {
      return false;
    }
    cursor_->shelve(hash, position_, key).generation = generation;
    keeps_current_ = false;
    return true;
  }

 private:
  template <typename Test>
  static bool is_blocked(std::string_view key, uint64 hash, Test test,
                         std::optional<uint32> &generation) {
    const uint32 before = key_generation(hash);
    const Block block = test(key, hash);
    generation = block == Block::until_freed ? std::optional{before} : std::nullopt;
    return block != Block::none;
  }

  void plan();
  bool enter_next_span();
  void keep_current();

  Cursor *cursor_;
  Value topic_;
  Scan scan_;
  Pending pending_;
  int64 until_ = 0;

  Array<Span> spans_;
  size_t spans_entered_ = 0;
  bool is_planned_ = false;
  bool is_in_span_ = false;
  // All rows before it have been read.
  int64 position_ = PG_INT64_MIN;

  Array<Span> kept_;
  bool keeps_current_ = false;
  // Where in the current span a row was last kept.
  std::optional<uint64> kept_at_entry_;
};

// The highest position in the topic's part of the index, if any is at least `from`. Dead rows
// count.
std::optional<int64> last_position(const Table &table, size_t index, Value topic, int64 from);

// Adds the topics that have entries in the index. They may be those of dead rows.
void add_topics(const Table &table, size_t index, Array<std::string_view> &topics);

}  // namespace idem::store
