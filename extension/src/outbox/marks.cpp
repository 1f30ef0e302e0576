// Checkable events and half messages: idem_event_mark, _resolve, _prepare, _confirm, _cancel and
// _unsettled.
#include "outbox/marks.hpp"

#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/slot.hpp"
#include "outbox/new_event.hpp"

namespace idem::outbox {
namespace {

constexpr Duration kMarkLife = 90 * kDay;

constexpr std::string_view kCommitted = "committed";
constexpr std::string_view kRolledBack = "rolled_back";

// The first answer to a question about an event is final. If there is none yet, `answer` becomes
// it, once `act` has run. Waits for a transaction that is giving one.
template <typename Act>
std::string_view decide(const char *question, const Digest &id, std::string_view answer, Act act) {
  keys::Slot slot = keys::take(keys::record_key(keys::Space::event_mark, question, id_string(id)));
  if (const keys::StoredRecord *earlier = slot.live()) {
    keys::leave(slot);
    await_durable(earlier->written_by);
    return bytes_of(earlier->response.text.value);
  }
  require_writable("decide about an event");
  act();
  // It outlives the last moment at which its id is accepted, even if that came from a fast clock.
  keys::Record record = keys::finished_record(between(now(), time_of(id)) + kMarkLife + kDay);
  record.response.text = text_value(answer);
  keys::save(slot, record);
  return answer;
}

std::string_view decide_outcome(const Digest &id, std::string_view outcome) {
  if (!is_checkable(id)) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("event \"%s\" is not checkable", id_string(id)),
        errhint("Use an id from idem_event_prepare, or from idem_emit with checkable => true."));
  }
  if (between(time_of(id), now()) > kMarkLife) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("event \"%s\" is too old to check", id_string(id)),
            errdetail("Marks are kept for 90 days."),
            errhint("Find out from your own data whether its transaction committed."));
  }
  return decide("outcome", id, outcome, [] {});
}

// Services and relays both settle half messages.
void require_app_or_relay() {
  if (!has_level(Level::relay)) {
    require(Level::app);
  }
}

void take_out_half_message(const Digest &id, bool is_confirmed) {
  store::ParkedTable parked{store::Access::write};
  std::optional<store::ParkedEvent> event = parked.lock_by_id(id);
  if (!event || !event->is_prepared()) {
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("half message \"%s\" does not exist", id_string(id)),
            errhint("Call this in the database where idem_event_prepare has committed."));
  }
  if (is_confirmed) {
    event->created_at = now();
    enqueue(*event);
  }
  parked.remove(*event);
  parked.close();
}

void settle_half_message(FunctionCallInfo fcinfo, bool is_confirmed) {
  require_app_or_relay();
  const Digest id = id_argument({fcinfo}, 0);
  const std::string_view wanted = is_confirmed ? "confirmed" : "cancelled";
  const std::string_view settled =
      decide("settlement", id, wanted, [&] { take_out_half_message(id, is_confirmed); });
  if (settled != wanted) {
    ereport(ERROR, errcode(kOppositeDecided),
            errmsg("half message \"%s\" is already %s", id_string(id), c_string(settled)),
            errhint("Settle a half message as idem_event_resolve answers in its origin."));
  }
}

}  // namespace

void mark_committed(const Digest &id) {
  if (decide_outcome(id, kCommitted) != kCommitted) {
    ereport(ERROR, errcode(kOppositeDecided),
            errmsg("event \"%s\" is already resolved as rolled back", id_string(id)),
            errhint("Roll back, prepare a new event, and try again."));
  }
}

IDEM_FUNCTION(idem_event_mark) {
  require(Level::app);
  mark_committed(id_argument({fcinfo}, 0));
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_event_resolve) {
  require_app_or_relay();
  return text_value(decide_outcome(id_argument({fcinfo}, 0), kRolledBack)).value;
}

IDEM_FUNCTION(idem_event_prepare) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  store::ParkedEvent event{new_event(message_arguments(arguments, 3), Checkable::yes)};
  event.origin = text_value(arguments.identifier(2, "origin"));
  require_utf8(event.origin, "origin");
  event.ready_at = event.created_at;
  event.check_at = after(event.created_at, arguments.timeout(5, "check_after"));
  park_new(event);
  return id_text(event.id).value;
}

IDEM_FUNCTION(idem_event_confirm) {
  settle_half_message(fcinfo, true);
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_event_cancel) {
  settle_half_message(fcinfo, false);
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_event_unsettled) {
  require(Level::relay);
  begin_rows(fcinfo);
  store::ParkedTable parked{store::Access::read};
  store::begin_latest_snapshot();
  parked.for_each_to_check(now(), [&](const store::ParkedEvent &event) {
    add_row(fcinfo, {id_text(event.id), text_value(bytes_of(event.origin.value))});
  });
  store::end_latest_snapshot();
  parked.close();
  return 0;
}

}  // namespace idem::outbox
