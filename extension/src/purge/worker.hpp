// The background worker that traffic starts. It purges what has expired and exits.
#pragma once

namespace idem::purge {

// Call once, when the library is loaded.
void start_purging_on_traffic();

}  // namespace idem::purge
