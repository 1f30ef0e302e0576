// The findings as a Markdown table, and as a chart.
#pragma once

#include <string>
#include <vector>

#include "bench/bench.hpp"

namespace idem::bench {

[[nodiscard]] std::string table_heading();
[[nodiscard]] std::string table_line(const finding &found);

/// An SVG with a bar for each ratio that has a goal.
[[nodiscard]] std::string chart(const std::vector<finding> &findings);

}  // namespace idem::bench
