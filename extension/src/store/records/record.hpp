// The keyed record: what idem.record holds for one key.
#pragma once

#include "base/arguments.hpp"
#include "base/clock.hpp"
#include "base/digest.hpp"

namespace idem::store {

// Keeps the features' keys apart, whatever scope a user picks. The letters are stored.
enum class Space : char {
  request = 'r',
  token = 't',
  token_use = 'u',
  adjustment = 'a',
  transition = 's',
  barrier = 'b',
  event_mark = 'e',
};

// Scope and key are text in the database's encoding, of any length.
struct RecordKey {
  Space space;
  std::string_view scope;
  std::string_view key;
  Digest digest;
};

inline RecordKey record_key(Space space, std::string_view scope, std::string_view key) {
  return {space, scope, key,
          Hasher{}.add_byte(static_cast<char>(space)).add_text(scope).add_text(key).finish()};
}

// The letters are stored.
enum class Status : char { open = 'o', released = 'r', finished = 'f' };

struct Record {
  Status status = Status::finished;
  int32 attempt = 1;
  TimestampTz updated_at = 0;
  TimestampTz expires_at = 0;
  std::optional<Digest> request{};

  // Only when finished.
  Body response{};
  Value meta = kNull;

  // Only when unfinished.
  TimestampTz lease_until = 0;
  Duration lease = 0;
  Duration ttl = 0;
  // Some of the work may have been done, so the next claim is `resumed`.
  bool resumable = false;
  Value step = kNull;
  Value state = kNull;
};

// A record that is finished now and kept for `ttl`.
inline Record finished_record(Duration ttl) {
  const TimestampTz time = now();
  return {.updated_at = time, .expires_at = after(time, ttl)};
}

// Its values stay good until the end of the statement.
struct StoredRecord : Record {
  TransactionId written_by = InvalidTransactionId;

  [[nodiscard]] bool is_own() const { return TransactionIdIsCurrentTransactionId(written_by); }
};

}  // namespace idem::store
