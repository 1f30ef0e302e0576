// The repeated announcements of rows that stay in a state.
#pragma once

#include "rows/trigger.hpp"

namespace idem::rows {

// Starts and stops those of one row. An absent side has a null tuple.
void follow_redrives(const TriggerRow &before, const TriggerRow &after);

// Forgets a redrive's rows, then starts afresh with those that the table now has in its state.
void restart_redrive(Oid table, std::string_view id);
void stop_redrive(std::string_view id);

// Restarts the redrives whose rows were scheduled under another key, or with other names.
enum class KeyValues { same, changed };
void rename_redriven_rows(const Table &table, KeyValues values);

}  // namespace idem::rows
