#include "settings.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <system_error>

#include "errors.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

void expand_variables(std::string &value) {
  for (auto start = value.find("${"); start != std::string::npos; start = value.find("${", start)) {
    const auto end = value.find('}', start);
    if (end == std::string::npos) {
      throw usage_error{"a ${ has no closing }"};
    }
    const auto name = value.substr(start + 2, end - start - 2);
    const char *replacement = std::getenv(name.c_str());
    if (replacement == nullptr || *replacement == '\0') {
      throw usage_error{fmt::format("environment variable {} is not set, or is empty", name)};
    }
    value.replace(start, end - start + 1, replacement);
    start += std::string_view{replacement}.size();
  }
}

}  // namespace

std::chrono::milliseconds parse_duration(const std::string &text) {
  using namespace std::chrono_literals;
  static const std::map<std::string, std::chrono::milliseconds> units{
      {"ms", 1ms},  {"s", 1s}, {"sec", 1s},   {"second", 1s},   {"seconds", 1s},   {"m", 1min},
      {"hour", 1h}, {"h", 1h}, {"min", 1min}, {"minute", 1min}, {"minutes", 1min}, {"hours", 1h}};
  char *rest = nullptr;
  const double amount = std::strtod(text.c_str(), &rest);
  std::string unit_name = lower_case(rest);
  std::erase(unit_name, ' ');
  const auto unit = units.find(unit_name);
  if (unit == units.end() || !(amount * unit->second >= 1ms && amount * unit->second <= 24h) ||
      std::isnan(amount)) {
    throw usage_error{fmt::format(
        R"("{}" is not a duration between 1ms and 24h; write it like "500ms", "30s" or "5min")",
        text)};
  }
  return std::chrono::round<std::chrono::milliseconds>(amount * unit->second);
}

void settings::set(const std::string &name, std::vector<std::string> values,
                   const std::string &where) {
  auto &added = entries_[name] = {.values = std::move(values), .where = where};
  for (auto &value : added.values) {
    try {
      expand_variables(value);
    } catch (const usage_error &error) {
      reject(name, error.what());
    }
  }
}

settings::entry *settings::find(const std::string &name) {
  if (std::find(known_.begin(), known_.end(), name) == known_.end()) {
    known_.push_back(name);
  }
  const auto found = entries_.find(name);
  if (found == entries_.end()) {
    return nullptr;
  }
  found->second.read = true;
  return &found->second;
}

std::string settings::single(const std::string &name, const entry &found) const {
  if (found.values.size() != 1) {
    reject(name, "takes one value, not a list");
  }
  return found.values.front();
}

std::vector<std::string> settings::list(const std::string &name) {
  const auto *found = find(name);
  if (found == nullptr) {
    return {};
  }
  if (found->values.empty()) {
    reject(name, "the list is empty; give a value, or leave the setting out");
  }
  return found->values;
}

std::optional<std::string> settings::text(const std::string &name) {
  const auto *found = find(name);
  return found != nullptr ? std::optional{single(name, *found)} : std::nullopt;
}

std::optional<std::string> settings::file(const std::string &name) {
  auto path = text(name);
  if (path && access(path->c_str(), R_OK) != 0) {
    reject(name,
           fmt::format(R"(cannot read "{}": {})", *path, std::generic_category().message(errno)));
  }
  return path;
}

std::size_t settings::count(const std::string &name, std::size_t fallback, std::size_t most) {
  const auto digits = text(name);
  if (!digits) {
    return fallback;
  }
  std::size_t value = 0;
  const char *end = digits->data() + digits->size();
  if (std::from_chars(digits->data(), end, value).ptr != end || value < 1 || value > most) {
    reject(name, fmt::format(R"("{}" is not a whole number from 1 to {})", *digits, most));
  }
  return value;
}

std::chrono::milliseconds settings::duration(const std::string &name,
                                             std::chrono::milliseconds fallback) {
  const auto written = text(name);
  try {
    return written ? parse_duration(*written) : fallback;
  } catch (const usage_error &error) {
    reject(name, error.what());
  }
}

std::map<std::string, std::string> settings::table(const std::string &name) {
  if (find(name) != nullptr) {
    reject(name, R"(must be a table, like { NAME = "VALUE" })");
  }
  std::map<std::string, std::string> members;
  for (auto &[full_name, member] : entries_) {
    if (full_name.starts_with(name + '.')) {
      member.read = true;
      members[full_name.substr(name.size() + 1)] = single(full_name, member);
    }
  }
  return members;
}

void settings::reject_unknown(const std::string &owner) const {
  for (const auto &[name, unknown] : entries_) {
    if (!unknown.read) {
      reject(name, fmt::format("unknown setting; {} takes {}", owner, join(known_, ", ")));
    }
  }
}

void settings::reject(const std::string &name, const std::string &cause) const {
  const auto found = entries_.find(name);
  throw usage_error{fmt::format(
      "{}: {}: {}", found != entries_.end() ? found->second.where : where_, name, cause)};
}

}  // namespace idem::cli
