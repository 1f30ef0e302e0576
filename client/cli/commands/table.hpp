#pragma once

#include <string>
#include <vector>

namespace idem::cli {

using table_row = std::vector<std::string>;

/// Prints the rows in aligned columns. Control characters in a cell are shown as escapes.
void print_table(std::vector<table_row> table);

// Sizes and ages as people read them: "12 kB", "3h 05m".
std::string readable_bytes(double bytes);
std::string readable_seconds(double seconds);

/// "1 dead event", "2 dead events".
std::string counted(long long count, const std::string &noun);

}  // namespace idem::cli
