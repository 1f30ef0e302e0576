// Paces this database's purge across all backends.
#pragma once

#include "base/clock.hpp"

namespace idem::purge {

// True for one caller in each interval. Raises no error.
bool take_purge_turn(TimestampTz time);

// Keeps a second worker from starting beside one that is still busy.
void extend_purge_turn();

void note_purge_done();

}  // namespace idem::purge
