// What the event triggers share.
#pragma once

#include "rows/statement.hpp"

extern "C" {
#include "commands/event_trigger.h"
}

namespace idem::rows {

// Runs a query on the catalogs as a superuser. Everyone's commands fire the event triggers, also
// those of a role that may not use the extension's schema.
std::span<const Row> look_up(const char *catalog_query);

// Keeps refs and redrives right after a command that may have changed how rows are named.
void follow_names(const EventTriggerData &call);

}  // namespace idem::rows
