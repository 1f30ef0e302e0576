// Judges a history. It knows nothing of how the history was made, and needs no server.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "torture/history.hpp"

namespace idem::test::torture {

enum class violation {
  double_effect,
  unequal_replay,
  acknowledged_but_lost,
  rolled_back_but_kept,
  wrong_answer,
  fence_out_of_order,
  money_not_conserved,
  event_lost,
  event_invented,
  event_out_of_order,
  unexpected_error,
  hang,
  unexpected_crash,
};

[[nodiscard]] std::string_view name_of(violation kind);

struct verdict {
  /// By function, the calls whose outcome was checked.
  std::map<std::string_view, std::int64_t> operations;
  /// A description of each.
  std::map<violation, std::vector<std::string>> violations;
};

/// Adds to the verdict.
void check(const history &recorded, verdict &found);

}  // namespace idem::test::torture
