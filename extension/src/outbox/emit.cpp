// idem_emit, and the making of events.
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/marks.hpp"
#include "outbox/new_event.hpp"
#include "store/events/event_queue.hpp"

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/jsonb.h"
}

namespace idem::outbox {
namespace {

void explain_utf8_error(void *name) {
  errhint("Pass %s as text that UTF-8 can hold. A payload can also be a bytea.",
          static_cast<const char *>(name));
}

}  // namespace

void require_utf8(Value value, const char *name) {
  if (value.isnull || GetDatabaseEncoding() == PG_UTF8) {
    return;
  }
  const std::string_view text = bytes_of(value.value);
  ErrorContextCallback context{error_context_stack, explain_utf8_error, const_cast<char *>(name)};
  error_context_stack = &context;
  pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8);
  error_context_stack = context.previous;
}

Message message_arguments(const Arguments &arguments, int key_position) {
  const std::string_view topic = checked_topic(arguments.value(0), "topic");
  static_cast<void>(arguments.required(1, "payload"));
  const Value headers = arguments.json(key_position + 1, "headers");
  if (!headers.isnull && !JB_ROOT_IS_OBJECT(DatumGetJsonbP(headers.value))) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("headers must be a JSON object"),
            errhint("Pass names and values, as in '{\"trace-id\": \"4bf92f35\"}'."));
  }
  if (!headers.isnull) {
    // Relays read them as text, where a number such as 1e100000 takes a byte for each digit.
    const char *text = JsonbToCString(nullptr, &DatumGetJsonbP(headers.value)->root, 0);
    check_body_size(strlen(text), "headers");
    require_utf8(text_value(text), "headers");
  }
  return {topic, arguments.body(1, "payload"), arguments.optional_identifier(key_position, "key"),
          headers};
}

store::Event new_event(const Message &message, Checkable checkable) {
  const Value key = text_value_or_null(message.key);
  require_utf8(key, "key");
  require_utf8(message.payload.text, "payload");
  const TimestampTz time = now();
  return {.created_at = time,
          .id = new_event_id(time, checkable),
          .topic = text_value(message.topic),
          .key = key,
          .payload = message.payload,
          .headers = message.headers};
}

int64 enqueue(const store::Event &event, std::optional<Gap> gap) {
  store::EventQueue queue{store::Access::write};
  const int64 seq =
      gap ? queue.insert_between(event, gap->after, gap->before) : queue.append(event);
  queue.close();
  signal_at_commit(kEventChannel);
  return seq;
}

void park_new(store::ParkedEvent event) {
  event.seq = store::next_seq(event.created_at);
  store::ParkedTable parked{store::Access::write};
  parked.insert(event);
  parked.close();
}

int64 emit(const Message &message, std::optional<Gap> gap) {
  return enqueue(new_event(message), gap);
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
