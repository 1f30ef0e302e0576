// The answers that idem_once and idem_once_each have given in the running statement. A plan can
// evaluate one call many times: for each row, for each partition, and after a concurrent update.
#pragma once

#include "base/digest.hpp"

namespace idem::keys {

// For each key of the question, whether it was new. Null if the question has not been asked.
const bool *statement_answer(const Digest &question);

// Kept for as long as the calling expression, in the place of its previous answer.
void set_statement_answer(FunctionCallInfo fcinfo, const Digest &question,
                          std::span<const bool> answer);

// For a function that is asked afresh for each row. After a concurrent update the executor tests a
// row again, with a second instance of the expression, and a call that won must not then lose to
// itself. note_call records each answer.
bool rechecks_a_win(FunctionCallInfo fcinfo, const Digest &question);
void note_call(FunctionCallInfo fcinfo, const Digest &question, bool won);

}  // namespace idem::keys
