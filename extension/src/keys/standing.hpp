// Where a request's key stands: the one reading of a record that all request functions share.
#pragma once

#include "keys/open_claims.hpp"

namespace idem::keys {

enum class Standing {
  // Never used, expired, or released with nothing done.
  free,
  finished,
  // A stored claim whose lease runs.
  leased,
  // A stored claim that may be partly done, and whose holder is gone.
  abandoned,
};

inline Standing standing_of(const Slot &slot, TimestampTz time) {
  const StoredRecord *live = slot.live(time);
  if (live == nullptr) {
    return Standing::free;
  }
  switch (live->status) {
    case Status::finished:
      return Standing::finished;
    case Status::released:
      return live->resumable ? Standing::abandoned : Standing::free;
    case Status::open:
      break;
  }
  return live->lease_until > time || live->is_own() ? Standing::leased : Standing::abandoned;
}

// The scope and key that every request function starts with.
inline RecordKey request_key(const Arguments &arguments) {
  const std::string_view scope = arguments.identifier(0, "scope");
  return request_key(scope, arguments.identifier(1, "key"));
}

}  // namespace idem::keys
