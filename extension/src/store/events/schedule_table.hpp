// idem.event_schedule: a row for each repeating event that is still wanted. Relays only read it, so
// that whoever cancels one never meets a relay's lock.
#pragma once

#include "base/containers.hpp"
#include "base/digest.hpp"

namespace idem::store {

// A definition has a schedule for each identity. `naming` stands for the terms that both the
// identity and the message were written in.
struct Schedule {
  Digest definition;
  Digest identity;
  Digest naming;
};

void insert_schedule(const Digest &id, const Schedule &schedule);

// These go by the active snapshot.
bool has_schedule(const Digest &id);
bool has_schedule_named_otherwise(const Digest &definition, const Digest &naming);
// Removes the definition's schedules, or just those of one identity, and returns their ids.
Array<Digest> remove_schedules(const Digest &definition, std::optional<Digest> identity);

}  // namespace idem::store
