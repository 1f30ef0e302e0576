// Emitting events. These calls test no privilege: that is the caller's business. They need an
// active snapshot, and commit or roll back with the caller's transaction.
#pragma once

#include "base/arguments.hpp"
#include "store/events/schedule_table.hpp"

namespace idem::outbox {

// The topic must have passed checked_topic, and the key must have 1 to 1,024 bytes.
struct Message {
  std::string_view topic;
  Body payload;
  std::optional<std::string_view> key{};
  // A jsonb object.
  Value headers = kNull;
};

// Between two places that earlier calls of this transaction returned.
struct Gap {
  std::optional<int64> after;
  int64 before;
};

// Returns the event's place in its topic. Without a gap, it goes last.
int64 emit(const Message &message, std::optional<Gap> gap = std::nullopt);

// Emits a message without a key once `after` has passed, and again after each delivery, each time
// under a new id, with pauses that start at `after` and double up to an hour (or `after`, if that
// is longer). It replaces an earlier schedule of the same definition and identity.
void schedule_repeating(const store::Schedule &schedule, const Message &message, Duration after);
bool repeats_under_other_naming(const Digest &definition, const Digest &naming);

// These never wait for a relay. An announcement that a relay has already fetched may still arrive.
void cancel_repeating(const Digest &definition, const Digest &identity);
void cancel_all_repeating(const Digest &definition);

}  // namespace idem::outbox
