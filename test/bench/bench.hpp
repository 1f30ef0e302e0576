// The benchmarks' framework. A file for each feature registers its rows:
//
//   const row tokens{"tokens", "issuing and consuming a token", [](context &bench) {
//     bench.compare("issue and consume", per_second, ours, {{"hand-written", rival, 1.5}});
//   }};
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/support.hpp"

namespace idem::bench {

using seconds = std::chrono::duration<double>;

/// One round of one contender.
struct sample {
  double value = 0;
  std::optional<double> p99_ms{};
};

/// Runs for about the given time, or does a fixed job.
using measure = std::function<sample(seconds)>;

struct unit {
  const char *name;
  bool more_is_better;
};
inline constexpr unit per_second{"/s", true};
inline constexpr unit microseconds_each{" µs", false};
inline constexpr unit milliseconds_each{" ms", false};
inline constexpr unit bytes_each{" B", false};
inline constexpr unit megabytes{" MB", false};

struct rival {
  std::string name;
  measure run;
  /// The least ratio wanted. A ratio above 1 always means that ours is better.
  std::optional<double> goal{};
};

/// A line of the table.
struct finding {
  std::string what;
  std::string ours;
  std::string rival{};
  /// A ratio, or a figure in `in`, for each round.
  std::vector<double> rounds;
  unit in{"×", true};
  std::optional<double> goal{};
};

struct pace {
  seconds round_length{0.5};
  int rounds = 7;
};

/// What a row is given: a new database, and the means to measure and report.
class context {
 public:
  context(pace chosen, std::vector<finding> &findings) : pace_{chosen}, findings_{findings} {}

  /// As the superuser, for setting up.
  [[nodiscard]] test::database &db() { return db_; }
  /// Where contenders connect: loopback TCP, as an ordinary role with this level of idem_grant.
  /// Call it before making the tables that the role is to use.
  [[nodiscard]] test::endpoint role(const std::string &level = "app");
  [[nodiscard]] const pace &chosen_pace() const { return pace_; }

  /// After a warm-up, runs everyone in turn in each round. Reports a line for each rival, with the
  /// median of the rounds' ratios.
  void compare(const std::string &what, unit in, const measure &ours,
               const std::vector<rival> &rivals);
  /// For a goal that is a figure rather than a ratio: the median of the rounds.
  void check(const std::string &what, unit in, const measure &ours, std::optional<double> goal);
  /// For what was measured in another way.
  void report(finding found);

 private:
  pace pace_;
  std::vector<finding> &findings_;
  test::database db_;
};

/// Defining one registers it.
struct row {
  enum class runs { by_default, only_by_name };

  row(const char *row_name, const char *row_description, void (*row_body)(context &),
      runs row_when = runs::by_default) noexcept;

  [[nodiscard]] static std::vector<row> &all();

  const char *name;
  const char *description;
  void (*body)(context &);
  runs when;
};

[[nodiscard]] double median(std::vector<double> values);
/// With its unit, and fewer decimals the larger it is.
[[nodiscard]] std::string format_figure(double value, unit in);

}  // namespace idem::bench
