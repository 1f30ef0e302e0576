// Trying something that may fail in a known way.
#pragma once

#include "base/server.hpp"

namespace idem {

ErrorData *attempt(bool (*work)(void *), void *context, bool (*is_expected)(const ErrorData &));

// Runs `work` in a subtransaction. An error that `is_expected` undoes it and is returned. Work that
// returns a bool is also undone by false.
template <typename Work>
ErrorData *attempt(Work work, bool (*is_expected)(const ErrorData &)) {
  const auto run = [](void *context) {
    if constexpr (std::is_void_v<std::invoke_result_t<Work>>) {
      (*static_cast<Work *>(context))();
      return true;
    } else {
      return (*static_cast<Work *>(context))();
    }
  };
  return attempt(run, &work, is_expected);
}

}  // namespace idem
