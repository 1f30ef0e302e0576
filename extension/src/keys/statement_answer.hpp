// The answers that idem_once has given in the running statement. A plan can evaluate one call many
// times: for each row, for each partition, and again after a concurrent update.
#pragma once

#include "base/digest.hpp"

namespace idem::keys {

std::optional<bool> statement_answer(const Digest &key);

// Kept for as long as the calling expression, in the place of its previous answer.
void set_statement_answer(FunctionCallInfo fcinfo, const Digest &key, bool answer);

}  // namespace idem::keys
