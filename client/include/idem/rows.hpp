// Guarded writes to your own tables, each call one statement in the caller's transaction.
//
// An outcome that means "it did not happen" throws failed_outcome, unless or_fail is false.
// Keys, fields and changes are JSON objects, as text.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "idem/types.hpp"

namespace idem::rows {

enum class outcome {
  applied,
  found,
  exists,
  duplicate,
  already,
  passed,
  locked,
  live,
  stale,
  missing,
  deleted,
  mismatch,
  refused,
  busy,
  conflict,
  illegal,
};

[[nodiscard]] std::string_view to_string(outcome named);

struct result {
  rows::outcome outcome;
  /// Empty if the table has no version column, or there is no row.
  std::optional<std::int64_t> version;
  /// The row as it now stands, as JSON.
  std::optional<std::string> data;
};

struct address {
  /// As SQL would name it: `orders`, `shop."Orders"`.
  std::string table;
  /// The columns of a unique index: `{"id": 7}`.
  std::string key;
};

/// For client::update: the changes to make to a row, or nothing to leave it alone.
using change = std::function<std::optional<std::string>(const result &current)>;

struct call_options {
  bool or_fail = true;
};

struct insert_options {
  std::optional<std::vector<std::string>> unique_by{};
  std::optional<std::vector<std::string>> compare{};
  bool or_fail = true;
};

struct remove_options {
  std::optional<std::int64_t> version{};
  bool or_fail = true;
};

struct lock_options {
  std::optional<std::string> expect{};
  duration wait = std::chrono::seconds{5};
  bool or_fail = true;
};

/// An exact number: an integer, or text such as "-12.50".
class amount {
 public:
  // NOLINTBEGIN(google-explicit-constructor): these exist to convert.
  template <std::integral Number>
  amount(Number number) : text_{std::to_string(number)} {}
  amount(std::string text) : text_{std::move(text)} {}
  amount(const char *text) : text_{text} {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] const std::string &text() const { return text_; }

 private:
  std::string text_;
};

struct adjust_options {
  /// Binds decreases only.
  std::optional<amount> min = amount{0};
  /// Binds increases only.
  std::optional<amount> max{};
  duration ttl = forever;
  bool or_fail = true;
};

struct transition_options {
  std::optional<std::string> from_state{};
  std::optional<std::string> changes{};
  std::optional<std::int64_t> version{};
  std::optional<std::string> ref{};
  /// Needed only if the table has several state machines.
  std::optional<std::string> column{};
  bool or_fail = true;
};

/// found / missing, deleted
[[nodiscard]] result get(pqxx::transaction_base &tx, const address &row,
                         const call_options &options = {});

/// applied / stale, missing, deleted
[[nodiscard]] result update(pqxx::transaction_base &tx, const address &row, std::int64_t version,
                            std::string_view changes, const call_options &options = {});

/// applied, exists / mismatch
[[nodiscard]] result insert(pqxx::transaction_base &tx, std::string_view table,
                            std::string_view fields, const insert_options &options = {});

/// idem_delete: applied, missing, deleted / stale
[[nodiscard]] result remove(pqxx::transaction_base &tx, const address &row,
                            const remove_options &options = {});

/// idem_delete with a wider filter: the rows that it deleted. Throws if over max_rows match.
[[nodiscard]] std::vector<result> remove_matching(pqxx::transaction_base &tx, const address &filter,
                                                  int max_rows);

/// applied, live / conflict, missing
[[nodiscard]] result restore(pqxx::transaction_base &tx, const address &row,
                             const call_options &options = {});

/// locked / stale, missing, deleted, busy
[[nodiscard]] result lock(pqxx::transaction_base &tx, const address &row,
                          const lock_options &options = {});

/// applied, duplicate / mismatch, refused, missing, deleted
[[nodiscard]] result adjust(pqxx::transaction_base &tx, const address &row, std::string_view column,
                            const amount &delta, std::string_view ref,
                            const adjust_options &options = {});

/// applied, duplicate, already, passed / missing, deleted, stale, illegal
[[nodiscard]] result transition(pqxx::transaction_base &tx, const address &row,
                                std::string_view to_state, const transition_options &options = {});

}  // namespace idem::rows
