#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace idem::cli {

/// Named values from a file or the command line, each of which remembers where it was written.
/// Every reader throws usage_error, with that place, for a value that it cannot take.
class settings {
 public:
  explicit settings(std::string where) : where_{std::move(where)} {}

  /// Replaces each `${NAME}` with that environment variable. A member of a table is `table.name`.
  void set(const std::string &name, std::vector<std::string> values, const std::string &where);

  std::vector<std::string> list(const std::string &name);
  std::optional<std::string> text(const std::string &name);
  /// The path of a file that can be read.
  std::optional<std::string> file(const std::string &name);
  std::size_t count(const std::string &name, std::size_t fallback, std::size_t most);
  std::chrono::milliseconds duration(const std::string &name, std::chrono::milliseconds fallback);
  std::map<std::string, std::string> table(const std::string &name);

  /// Refuses any setting that no reader has asked for.
  void reject_unknown(const std::string &owner) const;
  [[noreturn]] void reject(const std::string &name, const std::string &cause) const;

 private:
  struct entry {
    std::vector<std::string> values;
    std::string where;
    bool read = false;
  };

  [[nodiscard]] std::string single(const std::string &name, const entry &found) const;
  entry *find(const std::string &name);

  std::string where_;
  std::map<std::string, entry> entries_;
  std::vector<std::string> known_;
};

/// Reads "250ms", "30s", "5 min" or "1h", up to a day. Throws usage_error.
std::chrono::milliseconds parse_duration(const std::string &text);

}  // namespace idem::cli
