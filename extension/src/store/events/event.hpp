// An event, and the columns that the queue and the table of parked events both start with.
#pragma once

#include "base/arguments.hpp"
#include "base/digest.hpp"

namespace idem::store {

inline constexpr uint64 kNoKey = 0;

// Never kNoKey, nor a transaction id. Two keys with one hash only take turns needlessly.
uint64 hash_key(std::string_view key);

struct Event {
  // Orders the events of a topic.
  int64 seq = 0;
  TimestampTz created_at = 0;
  Digest id{};
  Value topic = kNull;
  Value key = kNull;
  Body payload{};
  Value headers = kNull;

  [[nodiscard]] uint64 key_hash() const {
    return key.isnull ? kNoKey : hash_key(bytes_of(key.value));
  }
};

namespace event_row {

enum Column : size_t { seq, created_at, id, topic, key, payload, payload_bytes, headers };

inline constexpr std::array<Oid, headers + 1> kTypes{INT8OID, TIMESTAMPTZOID, UUIDOID,  TEXTOID,
                                                     TEXTOID, TEXTOID,        BYTEAOID, JSONBOID};
using Row = std::array<Value, kTypes.size()>;

// The results point into the arguments.
Row from_event(const Event &event);
Event to_event(std::span<const Value> row);

}  // namespace event_row
}  // namespace idem::store
