#include "purge/turns.hpp"

#include "base/function.hpp"
#include "base/privileges.hpp"
#include "base/shared.hpp"

namespace idem::purge {
namespace {

constexpr Duration kPurgeInterval = 5 * kSecond;

// Calls `use` on this database's entry, under the mutex. A database without one takes the entry
// that has been due longest, unless all are in use.
template <typename Use>
void with_turn(TimestampTz time, Use use) {
  Shared &state = shared();
  SpinLockAcquire(&state.purge_mutex);
  auto *turn = std::find_if(state.purge_turns.begin(), state.purge_turns.end(),
                            [](const auto &entry) { return entry.database == MyDatabaseId; });
  if (turn == state.purge_turns.end()) {
    turn = std::min_element(state.purge_turns.begin(), state.purge_turns.end(),
                            [](const auto &a, const auto &b) { return a.due < b.due; });
    if (turn->due <= time) {
      *turn = {.database = MyDatabaseId, .due = 0, .last_done = 0};
    }
  }
  if (turn->database == MyDatabaseId) {
    use(*turn);
  }
  SpinLockRelease(&state.purge_mutex);
}

// The second test is for a clock that was set back.
bool is_due(TimestampTz due, TimestampTz time) {
  return due <= time || due > time + 2 * kPurgeInterval;
}

}  // namespace

bool take_purge_turn(TimestampTz time) {
  // Spares the shared mutex on nearly every call.
  static TimestampTz known_due = 0;
  bool taken = false;
  if (is_due(known_due, time)) {
    with_turn(time, [&](Shared::PurgeTurn &turn) {
      taken = is_due(turn.due, time);
      if (taken) {
        turn.due = time + kPurgeInterval;
      }
      known_due = turn.due;
    });
  }
  return taken;
}

void extend_purge_turn() {
  const TimestampTz time = now();
  with_turn(time, [&](Shared::PurgeTurn &turn) { turn.due = time + kPurgeInterval; });
}

void note_purge_done() {
  const TimestampTz time = now();
  with_turn(time, [&](Shared::PurgeTurn &turn) { turn.last_done = time; });
}

IDEM_FUNCTION(idem_last_purge) {
  require(Level::monitor);
  TimestampTz last_done = 0;
  with_turn(now(), [&](const Shared::PurgeTurn &turn) { last_done = turn.last_done; });
  if (last_done == 0) {
    PG_RETURN_NULL();
  }
  PG_RETURN_TIMESTAMPTZ(last_done);
}

}  // namespace idem::purge
