// From a claim's outcome to what run does about it.
#pragma once

#include <string_view>

#include "idem/errors.hpp"
#include "idem/run.hpp"

namespace idem::detail {

[[nodiscard]] claim_outcome parse_claim_outcome(std::string_view name);

/// For any outcome but claimed: returns a replay's response, and throws in_progress, mismatch or
/// resumed for the others.
[[nodiscard]] reply reply_without_work(const request &asked, claim_result claim);

}  // namespace idem::detail
