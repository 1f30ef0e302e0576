// idem_emit, and the making of events.
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/marks.hpp"
#include "outbox/new_event.hpp"
#include "store/event_queue.hpp"

extern "C" {
#include "utils/jsonb.h"
}

namespace idem::outbox {

Message message_arguments(const Arguments &arguments, int key_position) {
  const std::string_view topic = checked_topic(arguments.value(0), "topic");
  static_cast<void>(arguments.required(1, "payload"));
  const Value headers = arguments.json(key_position + 1, "headers");
  if (!headers.isnull && !JB_ROOT_IS_OBJECT(DatumGetJsonbP(headers.value))) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("headers must be a JSON object"),
            errhint("Pass names and values, as in '{\"trace-id\": \"4bf92f35\"}'."));
  }
  return {topic, arguments.body(1, "payload"), arguments.optional_identifier(key_position, "key"),
          headers};
}

store::Event new_event(const Message &message, Checkable checkable) {
  const TimestampTz time = now();
  return {.created_at = time,
          .id = new_event_id(time, checkable),
          .topic = text_value(message.topic),
          .key = text_value_or_null(message.key),
          .payload = message.payload,
          .headers = message.headers};
}

void enqueue(const store::Event &event) {
  store::EventQueue queue{store::Access::write};
  queue.append(event);
  queue.close();
  signal_at_commit(kEventChannel);
}

void park_new(store::ParkedEvent event) {
  event.seq = store::next_seq(event.created_at);
  store::ParkedTable parked{store::Access::write};
  parked.insert(event);
  parked.close();
}

Digest emit(const Message &message) {
  const store::Event event = new_event(message);
  enqueue(event);
  return event.id;
}

IDEM_FUNCTION(idem_emit) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const Message message = message_arguments(arguments, 2);
  const Duration delay = arguments.timeout(4, "delay");
  const Checkable checkable{arguments.flag(5, "checkable")};
  if (delay > 0 && message.key) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot delay an event that has key \"%s\"", c_string(*message.key)),
            errdetail("The key's later events would have to wait for it or overtake it."),
            errhint("Leave out the key or the delay."));
  }
  const store::Event event = new_event(message, checkable);
  if (checkable == Checkable::yes) {
    mark_committed(event.id);
  }
  if (delay > 0) {
    store::ParkedEvent delayed{event};
    delayed.due_at = delayed.ready_at = after(event.created_at, delay);
    park_new(delayed);
  } else {
    enqueue(event);
  }
  return id_text(event.id).value;
}

}  // namespace idem::outbox
