// A whole run: the workload, the faults, and the check.
#pragma once

#include <ostream>
#include <span>

#include "torture/checker.hpp"
#include "torture/faults.hpp"

namespace idem::test::torture {

/// A run ends when it has had both its operations and its faults.
struct plan {
  /// Fixes the faults and each client's choices, but not how threads interleave.
  std::int64_t seed;
  std::int64_t operations;
  std::int64_t faults;
  /// Each comes once before any comes again.
  std::span<const fault> kinds;
};

struct report : verdict {
  std::map<std::string_view, std::int64_t> injected;
  std::map<std::string_view, std::int64_t> skipped;
  /// Transactions by their SQLSTATE.
  std::map<std::string, std::int64_t> failures;
  std::int64_t transactions = 0;
};

[[nodiscard]] report carry_out(const plan &wanted);

std::ostream &operator<<(std::ostream &out, const report &result);

}  // namespace idem::test::torture
