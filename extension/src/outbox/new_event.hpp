// What the ways of making an event have in common.
#pragma once

#include "base/waiting.hpp"
#include "outbox/emit.hpp"
#include "outbox/event_id.hpp"
#include "store/events/parked_table.hpp"

namespace idem::outbox {

// Signalled when an event may have become deliverable.
inline constexpr Channel kEventChannel{1};

// Relays read UTF-8. One text that cannot be converted would fail every fetch that meets it, and so
// hold back other keys and topics.
void require_utf8(Value value, const char *name);

// The topic and the payload are the first two arguments, and the headers follow the key.
Message message_arguments(const Arguments &arguments, int key_position);

store::Event new_event(const Message &message, Checkable checkable = Checkable::no);

// As emit.
int64 enqueue(const store::Event &event, std::optional<Gap> gap = std::nullopt);
// Sets the event's seq.
void park_new(store::ParkedEvent event);

}  // namespace idem::outbox
