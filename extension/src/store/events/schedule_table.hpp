// idem.event_schedule: a row for each repeating event that is still wanted. Relays only read it, so
// that whoever cancels one never meets a relay's lock.
#pragma once

#include "base/containers.hpp"
#include "base/digest.hpp"

namespace idem::store {

void insert_schedule(const Digest &id, const Digest &definition, const Digest &identity);

// These go by the active snapshot.
bool has_schedule(const Digest &id);
// Removes the definition's schedules, or just those of one identity, and returns their ids.
Array<Digest> remove_schedules(const Digest &definition, std::optional<Digest> identity);

}  // namespace idem::store
