// A statement's triggers fire after all its writes. One of them may change a later row again, and
// that change is announced first, so the row's earlier change has to be queued ahead of it.
#pragma once

#include "outbox/emit.hpp"
#include "rows/trigger.hpp"

namespace idem::rows {

// Emits a message with a key about an update, ahead of those about this transaction's later ones.
void emit_in_order_of_writes(const outbox::Message &message, const TriggerRow &before,
                             const TriggerRow &after);

}  // namespace idem::rows
