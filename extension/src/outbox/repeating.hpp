// A repeating event is a parked event that is used again for as long as its schedule exists.
#pragma once

#include "store/events/parked_table.hpp"

namespace idem::outbox {

// Whether the event repeats, and the active snapshot shows that it was cancelled.
bool is_cancelled(const store::ParkedEvent &event);

// Removes a locked event if it was cancelled. No fetch will do that for a dead one.
bool remove_if_cancelled(store::ParkedTable &parked, const store::ParkedEvent &event);

// Removes a locked event that is done with or, if it repeats, turns it into the next one.
void retire(store::ParkedTable &parked, store::ParkedEvent event);

}  // namespace idem::outbox
