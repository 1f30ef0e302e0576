// Final answers about events, kept in the keyed record.
#pragma once

#include "base/digest.hpp"

namespace idem::outbox {

// Raises ID003 if the event has been resolved as rolled back.
void mark_committed(const Digest &id);

}  // namespace idem::outbox
