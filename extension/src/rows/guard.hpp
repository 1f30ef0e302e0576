// The guarded write. Its common path is one statement that carries every condition. Only if that
// matches nothing is the row locked and looked at, to say why.
#pragma once

#include "rows/answer.hpp"

namespace idem::rows {

struct Found {
  // Null if there is no such row.
  Row row = nullptr;
  bool is_live = false;
  // Whether it has the values that were expected.
  bool agrees = false;
};

// A row that others replace this often, between two statements each time, gets a 40001.
inline constexpr int kMostRounds = 10;

enum class RowLock { none, for_change, exclusive };

// The key's live row if there is one, or else a deleted one. Under a lock it is the row's latest
// version, or above READ COMMITTED a 40001.
Found find_row(const Target &target, RowLock lock, Fields expected = {});

// "UPDATE <table> SET "
Statement begin_update(const Target &target);
void add_returning(Statement &sql, const Target &target);
// Null if the statement returned no row.
Row run_for_row(Statement &sql, const Target &target);

// For a write that touched nothing, though the row met its conditions.
[[noreturn]] void fail_unwritten(const Target &target);

// `object(found)` says why the write cannot apply to a row, or nothing if it can.
template <typename Object>
Answer guarded_write(const Target &target, Statement &write, Object object,
                     RowLock lock = RowLock::for_change, const Answer &missing = kMissing) {
  add_returning(write, target);
  // Once the row is locked, nothing can come between the look and the write.
  const int rounds = lock == RowLock::none ? kMostRounds : 1;
  for (int round = 0;; ++round) {
    if (Row row = run_for_row(write, target)) {
      return {"applied", row};
    }
    if (round == rounds) {
      fail_unwritten(target);
    }
    const Found found = find_row(target, lock);
    if (found.row == nullptr) {
      return missing;
    }
    if (const std::optional<Answer> objection = object(found)) {
      return *objection;
    }
  }
}

}  // namespace idem::rows
