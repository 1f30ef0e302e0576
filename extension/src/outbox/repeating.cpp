#include "outbox/repeating.hpp"

#include "outbox/new_event.hpp"
#include "store/events/schedule_table.hpp"

namespace idem::outbox {
namespace {

constexpr Duration kLongestDoubledPause = 3600 * kSecond;

// An event that a relay has, or is taking, is left to the relay, which finds it cancelled.
void cancel_schedules(const Digest &definition, std::optional<Digest> identity) {
  store::begin_latest_snapshot();
  const Array<Digest> schedules = store::remove_schedules(definition, identity);
  if (!schedules.empty()) {
    store::ParkedTable parked{store::Access::write};
    for (const Digest &schedule : schedules) {
      for (const store::ParkedEvent &event : parked.of_schedule(schedule)) {
        if (!event.receipt && parked.try_lock(event)) {
          parked.remove(event);
        }
      }
    }
    parked.close();
  }
  store::end_latest_snapshot();
}

}  // namespace

void schedule_repeating(const store::Schedule &schedule, const Message &message, Duration after) {
  Assert(!message.key);
  cancel_schedules(schedule.definition, schedule.identity);
  store::ParkedEvent event{new_event(message)};
  event.due_at = event.ready_at = idem::after(event.created_at, after);
  event.schedule = event.id;
  event.pause = after;
  store::insert_schedule(event.id, schedule);
  park_new(event);
}

bool repeats_under_other_naming(const Digest &definition, const Digest &naming) {
  store::begin_latest_snapshot();
  const bool found = store::has_schedule_named_otherwise(definition, naming);
  store::end_latest_snapshot();
  return found;
}

void cancel_repeating(const Digest &definition, const Digest &identity) {
  cancel_schedules(definition, identity);
}

void cancel_all_repeating(const Digest &definition) {
  cancel_schedules(definition, std::nullopt);
}

bool is_cancelled(const store::ParkedEvent &event) {
  return event.schedule && !store::has_schedule(*event.schedule);
}

bool remove_if_cancelled(store::ParkedTable &parked, const store::ParkedEvent &event) {
  store::begin_latest_snapshot();
  const bool cancelled = is_cancelled(event);
  store::end_latest_snapshot();
  if (cancelled) {
    parked.remove(event);
  }
  return cancelled;
}

void retire(store::ParkedTable &parked, store::ParkedEvent event) {
  if (!event.schedule) {
    parked.remove(event);
    return;
  }
  if (remove_if_cancelled(parked, event)) {
    return;
  }
  event.created_at = now();
  event.id = new_event_id(event.created_at);
  event.due_at = event.ready_at = after(event.created_at, event.pause);
  event.pause = std::max(event.pause, std::min(2 * event.pause, kLongestDoubledPause));
  event.attempts = 0;
  event.receipt = event.rejected_since = std::nullopt;
  event.last_error = kNull;
  parked.update(event);
}

}  // namespace idem::outbox
