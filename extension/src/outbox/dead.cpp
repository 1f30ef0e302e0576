// What a person does about dead events: idem_outbox_retry and idem_outbox_discard.
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/new_event.hpp"
#include "outbox/repeating.hpp"
#include "outbox/topics.hpp"

namespace idem::outbox {
namespace {

// The default ttl of idem_once.
constexpr Duration kConsumerMemory = 7 * kDay;

Array<Digest> dead_events_of(const store::ParkedTable &parked, const TopicFilter &filter) {
  Array<Digest> ids;
  store::begin_latest_snapshot();
  for (const std::string_view topic : filter.topics()) {
    parked.for_each_of_topic(topic, [&](const store::ParkedEvent &event) {
      if (event.is_dead()) {
        ids.add(event.id);
      }
    });
  }
  store::end_latest_snapshot();
  std::sort(ids.begin(), ids.end());
  return ids;
}

bool revive(store::ParkedTable &parked, const Digest &id, bool force) {
  std::optional<store::ParkedEvent> event = parked.lock_by_id(id);
  if (!event || !event->is_dead() || remove_if_cancelled(parked, *event)) {
    return false;
  }
  if (!force && between(event->ready_at, now()) > kConsumerMemory) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("event \"%s\" is more than 7 days old", id_string(id)),
            errdetail("A consumer that has handled it may have forgotten that, and do so again."),
            errhint("Pass force => true to retry it all the same."));
  }
  event->due_at = now();
  event->rejected_since.reset();
  parked.update(*event);
  return true;
}

}  // namespace

IDEM_FUNCTION(idem_outbox_retry) {
  require(Level::admin);
  const Arguments arguments{fcinfo};
  const bool force = arguments.flag(2, "force");
  if (arguments.is_null(0) && arguments.is_null(1)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
            errmsg("id and topic must not both be null"),
            errhint("Pass an event's id, or topic => '*' to retry every dead event."));
  }
  store::ParkedTable parked{store::Access::write};
  const std::optional<Digest> only =
      arguments.is_null(0) ? std::nullopt : std::optional{id_argument(arguments, 0)};
  int32 count = 0;
  if (arguments.is_null(1)) {
    count = revive(parked, *only, force) ? 1 : 0;
  } else {
    const TopicFilter filter = TopicFilter::of_glob(arguments.value(1));
    for (const Digest &id : dead_events_of(parked, filter)) {
      count += only.value_or(id) == id && revive(parked, id, force) ? 1 : 0;
    }
  }
  parked.close();
  signal_at_commit(kEventChannel);
  PG_RETURN_INT32(count);
}

IDEM_FUNCTION(idem_outbox_discard) {
  require(Level::admin);
  const Digest id = id_argument({fcinfo}, 0);
  store::ParkedTable parked{store::Access::write};
  const std::optional<store::ParkedEvent> event = parked.lock_by_id(id);
  const bool is_dead = event && event->is_dead();
  if (is_dead) {
    ereport(LOG, errmsg("role \"%s\" discards dead event \"%s\" of topic \"%s\"",
                        GetUserNameFromId(GetUserId(), false), id_string(id),
                        c_string(bytes_of(event->topic.value))));
    retire(parked, *event);
    signal_at_commit(kEventChannel);
  }
  parked.close();
  PG_RETURN_INT32(is_dead ? 1 : 0);
}

}  // namespace idem::outbox
