// Calling a function of the extension with bound parameters. Every typed wrapper goes through here.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "idem/types.hpp"

namespace idem::detail {

/// Marks a value that is sent as it is. Its placeholder must be a bytea: `$1::bytea`.
struct bytes {
  std::string_view value;
};

/// A bound parameter. Text with a NUL in it throws pqxx::data_exception, where libpq would cut it.
class argument {
 public:
  argument(std::nullopt_t /*null*/) {}
  argument(std::string_view text);
  argument(const std::string &text) : argument{std::string_view{text}} {}
  argument(const char *text) : argument{std::string_view{text}} {}
  argument(bytes data) : value_{data.value}, binary_{true} {}
  argument(duration interval);
  argument(const std::vector<std::string> &texts);
  argument(const std::vector<std::int64_t> &numbers);

  /// A bool becomes 1 or 0, which the server reads as a boolean too.
  template <std::integral Number>
  argument(Number number) : value_{std::to_string(number)} {}

  template <class Value>
  argument(const std::optional<Value> &value)
      : argument{value ? argument{*value} : argument{std::nullopt}} {}

  [[nodiscard]] const std::optional<std::string> &value() const { return value_; }
  [[nodiscard]] bool is_binary() const { return binary_; }

 private:
  std::optional<std::string> value_;
  bool binary_ = false;
};

/// A row of a result, read by column name. NULL is nullopt.
class row {
 public:
  // NOLINTNEXTLINE(modernize-pass-by-value): libpqxx 6.4 cannot move a result.
  row(const pqxx::result &result, int number) : result_{result}, number_{number} {}

  [[nodiscard]] std::optional<std::string> text(const char *column) const;
  [[nodiscard]] std::optional<std::string> bytea(const char *column) const;
  [[nodiscard]] std::optional<bool> boolean(const char *column) const;

  template <std::integral Number = std::int64_t>
  [[nodiscard]] std::optional<Number> integer(const char *column) const {
    const auto field = result_[number_][column];
    return field.is_null() ? std::nullopt : std::optional{field.template as<Number>()};
  }

  /// For `extract(epoch FROM an_interval)`; an interval's own text depends on IntervalStyle.
  [[nodiscard]] std::optional<duration> seconds(const char *column) const;

 private:
  pqxx::result result_;
  int number_;
};

/// Runs one statement, whose text must be one of a fixed few. ID001 to ID004 become the exceptions
/// of idem/errors.hpp.
std::vector<row> call(pqxx::transaction_base &tx, const std::string &sql,
                      std::initializer_list<argument> arguments = {});

/// The same, for a statement that returns exactly one row.
[[nodiscard]] row call_one(pqxx::transaction_base &tx, const std::string &sql,
                           std::initializer_list<argument> arguments = {});

}  // namespace idem::detail
