#include "outcomes.hpp"

#include <array>
#include <string>
#include <utility>

#include "outcome_names.hpp"

namespace idem {
namespace {

constexpr std::array<std::string_view, 7> claim_outcome_names{
    "claimed", "resumed", "replay", "in_progress", "mismatch", "abandoned", "unknown"};

}  // namespace

std::string_view to_string(claim_outcome outcome) {
  return claim_outcome_names.at(static_cast<std::size_t>(outcome));
}

claim_outcome detail::parse_claim_outcome(std::string_view name) {
  return outcome_named<claim_outcome>(claim_outcome_names, name);
}

reply detail::reply_without_work(const request &asked, claim_result claim) {
  if (claim.outcome == claim_outcome::replay) {
    return {.body = std::move(claim.body).value_or(""),
            .meta = std::move(claim.meta),
            .replayed = true};
  }
  const std::string key = "key \"" + asked.key + "\" in scope \"" + asked.scope + "\" ";
  switch (claim.outcome) {
    case claim_outcome::in_progress:
      throw in_progress{key + "is being worked on", claim.retry_after.value_or(duration{})};
    case claim_outcome::mismatch:
      throw mismatch{key + "was already used with another request"};
    case claim_outcome::resumed:
      throw resumed{key + "was left unfinished by an earlier attempt; resume it with run_steps"};
    default:
      throw error{key + "has the unexpected outcome " + std::string{to_string(claim.outcome)}};
  }
}

}  // namespace idem
