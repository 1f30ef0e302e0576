#pragma once

// The command's view of a connection. It uses libpq's binary format, which libpqxx has no way to
// ask for, so that a payload of 16 MiB reaches its sink without being hex-coded or copied.

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

struct pg_conn;
struct pg_result;

namespace idem::cli {

struct database_error : std::runtime_error {
  explicit database_error(const std::string &message, std::string code = {},
                          std::string advice = {})
      : std::runtime_error{message}, sqlstate{std::move(code)}, hint{std::move(advice)} {}

  /// Whether the server could not be used at all, whatever the statement.
  [[nodiscard]] bool is_outage() const { return sqlstate.empty(); }
  [[nodiscard]] std::string with_hint() const;

  std::string sqlstate;
  std::string hint;
};

/// A one-dimensional array parameter.
class sql_array {
 public:
  enum class of : std::uint32_t { bytea = 17, bigint = 20, text = 25 };

  explicit sql_array(of type);
  explicit sql_array(std::span<const std::int64_t> numbers);
  explicit sql_array(std::span<const std::string> texts);

  void add(std::optional<std::string_view> element);
  void add(std::int64_t number);
  [[nodiscard]] const std::string &bytes() const { return bytes_; }

 private:
  std::string bytes_;
  std::uint32_t size_ = 0;
};

struct sql_parameter {
  // NOLINTBEGIN(google-explicit-constructor): the point is to be listed in braces
  sql_parameter(const std::string &text) : value{&text} {}
  sql_parameter(const std::optional<std::string> &text) : value{text ? &*text : nullptr} {}
  sql_parameter(const sql_array &array) : value{&array.bytes()}, binary{true} {}
  // NOLINTEND(google-explicit-constructor)

  const std::string *value;
  bool binary = false;
};

/// A statement's result. The views that it hands out live as long as it does.
class rows {
 public:
  explicit rows(pg_result *result);

  [[nodiscard]] int size() const;
  [[nodiscard]] int columns() const;
  [[nodiscard]] std::string_view name(int column) const;
  [[nodiscard]] std::size_t memory() const;

  /// A text or bytea value; `text` gives NULL as empty.
  [[nodiscard]] std::optional<std::string_view> field(int row, int column) const;
  [[nodiscard]] std::string_view text(int row, int column) const;
  /// An integer of any width that is not negative, or a boolean; 0 for NULL.
  [[nodiscard]] std::int64_t number(int row, int column) const;

 private:
  std::unique_ptr<pg_result, void (*)(pg_result *)> result_;
};

/// A FROM item for a statement whose outcome the relay acts on: it must survive a crash, even in a
/// database that commits asynchronously.
constexpr std::string_view durably =
    "set_config('synchronous_commit', "
    "replace(current_setting('synchronous_commit'), 'off', 'local'), true) durably";

/// Connects when first used, and again after an outage. For one thread at a time.
class database {
 public:
  /// `target` is what psql takes for -d. A statement that outlasts `timeout` is cancelled.
  explicit database(std::string target, std::optional<std::chrono::milliseconds> timeout = {});

  /// Runs one statement in a transaction of its own. `@idem@` in it stands for the schema that the
  /// extension is installed in. Throws database_error.
  rows run(std::string_view sql, std::initializer_list<sql_parameter> parameters = {});

 private:
  void connect();
  rows execute(const std::string &sql, std::initializer_list<sql_parameter> parameters);
  void cancel_if_overdue();

  std::string target_;
  std::optional<std::chrono::milliseconds> timeout_;
  std::unique_ptr<pg_conn, void (*)(pg_conn *)> connection_;
  std::string schema_;
  bool standby_wait_cancelled_ = false;
};

/// Where a connection string leads, without its password. Throws usage_error if it is malformed.
std::string describe_database(const std::string &target);

}  // namespace idem::cli
