// An event's id is a UUID that starts with its time in milliseconds: version 7, or version 8 if the
// event can be checked with idem_event_resolve.
#pragma once

#include "base/arguments.hpp"
#include "base/digest.hpp"

namespace idem::outbox {

enum class Checkable : bool { no, yes };

Digest new_event_id(TimestampTz time, Checkable checkable = Checkable::no);
bool is_checkable(const Digest &id);
TimestampTz time_of(const Digest &id);

Value id_text(const Digest &id);
const char *id_string(const Digest &id);
// Raises 22023 unless the argument, named "id", is a UUID.
Digest id_argument(const Arguments &arguments, int position);

// A random multiple of store::kMaxLeasedEvents. A counter could give a receipt out twice across a
// failover, and an old one would then acknowledge an event that was never delivered.
int64 new_receipt_base();

}  // namespace idem::outbox
