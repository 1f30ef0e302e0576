#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "idem/errors.hpp"

namespace idem::detail {

/// The enumerator at the position of `name` among `names`.
template <class Outcome>
Outcome outcome_named(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    throw error{"this client does not know the outcome \"" + std::string{name} + '"'};
  }
  return static_cast<Outcome>(found - names.begin());
}

}  // namespace idem::detail
