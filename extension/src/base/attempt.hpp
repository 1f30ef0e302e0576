// Trying something that may fail in a known way.
#pragma once

#include "base/server.hpp"

namespace idem {

ErrorData *attempt(bool (*work)(void *), void *context, bool (*is_expected)(const ErrorData &));

// Runs `work` in a subtransaction. An error that `is_expected` undoes it and is returned.
template <typename Work>
ErrorData *attempt(Work work, bool (*is_expected)(const ErrorData &)) {
  const auto run = [](void *context) {
    (*static_cast<Work *>(context))();
    return true;
  };
  return attempt(run, &work, is_expected);
}

// Runs `work` in a subtransaction, which is undone if it returns false.
template <typename Work>
void keep_only_if(Work work) {
  attempt([](void *context) { return (*static_cast<Work *>(context))(); }, &work,
          [](const ErrorData &) { return false; });
}

}  // namespace idem
