// Before telling a caller what another transaction did.
#pragma once

#include "base/server.hpp"

namespace idem {

// Stands for a transaction of another Citus node. No tuple that a backend writes has this id.
inline constexpr TransactionId kOtherNodesTransaction = 1;

// For idem.check_commit. Call once, when the library is loaded.
void start_watching_commits();

// Waits until the transaction's commit is as durable as the caller's own would be. It may have
// been asynchronous, or cancelled while it waited for a synchronous standby.
void await_durable(TransactionId committed);

// The same for commits whose transactions are not known: the caller's own commit will flush them,
// and wait for standbys, even if it has nothing to write.
void await_durable_at_commit();

// Raises 40001 if the caller's snapshot, above READ COMMITTED, does not show the transaction's
// work.
void require_visible(TransactionId committed);

}  // namespace idem
