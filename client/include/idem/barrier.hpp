// The guard for a step of a saga or a try-confirm-cancel.
#pragma once

#include <string_view>

#include "idem/types.hpp"

namespace idem {

enum class barrier_op { action, compensate, try_, confirm, cancel };
enum class barrier_outcome { run, duplicate, skip };

[[nodiscard]] std::string_view to_string(barrier_outcome outcome);

/// Call it in the step's own transaction, and do the step only on run. Throws already_decided for
/// a confirm without a try, and for a confirm and a cancel of one branch.
[[nodiscard]] barrier_outcome barrier(pqxx::transaction_base &tx, std::string_view gid,
                                      std::string_view branch, barrier_op op,
                                      duration ttl = forever);

}  // namespace idem
