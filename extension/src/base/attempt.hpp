// Trying something that may fail in a known way.
#pragma once

#include "base/server.hpp"

namespace idem {

ErrorData *attempt(void (*work)(void *), void *context, bool (*is_expected)(const ErrorData &));

// Runs `work` in a subtransaction. An error that `is_expected` undoes it and is returned.
template <typename Work>
ErrorData *attempt(Work work, bool (*is_expected)(const ErrorData &)) {
  return attempt([](void *context) { (*static_cast<Work *>(context))(); }, &work, is_expected);
}

}  // namespace idem
