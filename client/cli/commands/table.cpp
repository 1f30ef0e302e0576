#include "commands/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "text.hpp"

namespace idem::cli {
namespace {

std::size_t characters_in(const std::string &utf8) {
  return std::count_if(utf8.begin(), utf8.end(),
                       [](unsigned char byte) { return (byte & 0xc0U) != 0x80; });
}

}  // namespace

void print_table(std::vector<table_row> table) {
  std::vector<std::size_t> widths;
  for (auto &row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], characters_in(row[column]));
    }
  }
  for (const auto &row : table) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      line.append(row[column]).append(widths[column] - characters_in(row[column]) + 2, ' ');
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
}

std::string readable_bytes(double bytes) {
  constexpr std::array units{"bytes", "kB", "MB", "GB", "TB"};
  std::size_t unit = 0;
  for (; bytes >= 10 * 1024 && unit + 1 < units.size(); ++unit) {
    bytes /= 1024;
  }
  return fmt::format("{:.0f} {}", bytes, units[unit]);
}

std::string readable_seconds(double seconds) {
  const auto whole = static_cast<long long>(std::max(seconds, 0.0));
  if (whole < 60) {
    return fmt::format("{}s", whole);
  }
  if (whole < 3600) {
    return fmt::format("{}m {:02}s", whole / 60, whole % 60);
  }
  if (whole < 86400) {
    return fmt::format("{}h {:02}m", whole / 3600, whole / 60 % 60);
  }
  return fmt::format("{}d {:02}h", whole / 86400, whole / 3600 % 24);
}

std::string counted(long long count, const std::string &noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace idem::cli
