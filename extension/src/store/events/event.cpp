#include "store/events/event.hpp"

extern "C" {
#include "common/hashfn.h"
}

namespace idem::store {

uint64 hash_key(std::string_view key) {
  const auto *bytes = reinterpret_cast<const uint8 *>(key.data());
  return hash_bytes_extended(bytes, static_cast<int>(key.size()), 0) | uint64{1} << 63;
}

namespace event_row {

Row from_event(const Event &event) {
  return {value_of(Int64GetDatum(event.seq)),
          value_of(TimestampTzGetDatum(event.created_at)),
          value_of(event.id.datum()),
          event.topic,
          event.key,
          event.payload.text,
          event.payload.bytes,
          event.headers};
}

Event to_event(std::span<const Value> row) {
  return {.seq = DatumGetInt64(row[seq].value),
          .created_at = DatumGetTimestampTz(row[created_at].value),
          .id = Digest::from_datum(row[id].value),
          .topic = row[topic],
          .key = row[key],
          .payload = {row[payload], row[payload_bytes]},
          .headers = row[headers]};
}

}  // namespace event_row
}  // namespace idem::store
