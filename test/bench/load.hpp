// Ways to put load on a server and measure it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "bench/bench.hpp"

namespace idem::bench {

inline constexpr int usual_clients = 8;

/// Calls a second, and their p99, with each of `clients` threads calling `operation(its number)`.
[[nodiscard]] measure rate_of(std::function<void(int)> operation, int clients = usual_clients);

/// Transactions a second, and their p99, of a pgbench script with prepared statements.
[[nodiscard]] measure pgbench(const test::endpoint &to, const std::string &script,
                              int clients = usual_clients);

/// The mean of what `timed` returns, calling it until the round is over.
[[nodiscard]] measure mean_of(std::function<double()> timed);

/// The value that this share of `values` does not exceed.
[[nodiscard]] double percentile(std::vector<double> values, double share);

/// From 0 to limit - 1.
[[nodiscard]] std::int64_t random_below(std::int64_t limit);
[[nodiscard]] std::string random_uuid();

}  // namespace idem::bench
