// The events that a row's state gives rise to. They need the table's owner to have level app.
#pragma once

#include "outbox/emit.hpp"
#include "rows/machine.hpp"
#include "rows/trigger.hpp"

namespace idem::rows {

Digest digest_of(std::string_view text);
std::string_view identity_of_row(const TriggerRow &row);

// Names the table, the row's key and the column, beside the members in `states`.
outbox::Message message_about(const TriggerRow &row, const Column &column, const char *topic,
                              std::initializer_list<JsonbPair> states);

void announce_change(const Machine &machine, const TriggerRow &before, const TriggerRow &row,
                     const char *old_state, const char *new_state);

}  // namespace idem::rows
