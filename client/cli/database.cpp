#include "database.hpp"

#include <fmt/core.h>
#include <libpq-fe.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <utility>
#include <vector>

#include "../src/standby_wait.hpp"
#include "errors.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

constexpr std::ptrdiff_t array_size_offset = 12;

template <typename Unsigned>
std::array<char, sizeof(Unsigned)> big_endian(Unsigned value) {
  std::array<char, sizeof(Unsigned)> bytes{};
  for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, value >>= 8U) {
    *byte = static_cast<char>(value);
  }
  return bytes;
}

/// libpq's messages run over several lines, indented with tabs.
std::string on_one_line(std::string_view message) {
  auto lines = split(message, '\n');
  for (auto &line : lines) {
    line.erase(0, line.find_first_not_of("\t "));
  }
  return join(lines, " ");
}

std::string error_field(const PGresult *result, int code) {
  const char *value = PQresultErrorField(result, code);
  return value != nullptr ? value : "";
}

/// libpq quotes the part of a connection string that it could not read, which may be the password.
std::string without_quotations(std::string message) {
  if (const auto first = message.find('"'); first != std::string::npos) {
    message.replace(first, message.rfind('"') - first + 1, "\"...\"");
  }
  return on_one_line(message);
}

std::map<std::string, std::string> parse_connection_string(const std::string &target) {
  char *error = nullptr;
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options{
      PQconninfoParse(target.c_str(), &error), PQconninfoFree};
  if (!options) {
    const std::unique_ptr<char, decltype(&PQfreemem)> owned{error, PQfreemem};
    throw usage_error{fmt::format(
        "invalid connection string ({}); write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE",
        without_quotations(error != nullptr ? error : "out of memory"))};
  }
  std::map<std::string, std::string> values;
  for (const auto *option = options.get(); option->keyword != nullptr; ++option) {
    values[option->keyword] = option->val != nullptr ? option->val : "";
  }
  return values;
}

/// As in USER:PASSWORD@, which is no part of a database's name.
bool has_login(std::string_view name) {
  return name.find('@', name.find(':')) != std::string_view::npos;
}

/// libpq ends a URL's login at the first @ or /, even inside the password or after a ?.
bool has_stray_at_sign(std::string_view target) {
  if (!target.starts_with("postgresql://") && !target.starts_with("postgres://")) {
    return false;
  }
  const auto rest = target.substr(target.find("//") + 2);
  const auto path = rest.substr(std::min(rest.find('/'), rest.size()));
  const auto end_of_login = rest.substr(0, rest.size() - path.size()).find('@');
  return path.find('@') < path.find('?') || (end_of_login != std::string_view::npos &&
                                             rest.find("password=", rest.find('?')) < end_of_login);
}

}  // namespace

std::string describe_database(const std::string &target) {
  const bool is_name =
      target.find("://") == std::string::npos && target.find('=') == std::string::npos;
  auto values = is_name ? std::map<std::string, std::string>{{"dbname", target}}
                        : parse_connection_string(target);
  const auto &host = values["host"];
  const auto &port = values["port"];
  // A bare @ or / in a password turns the rest of it into one of these, which errors would show.
  if (port.find_first_not_of("0123456789,") != std::string::npos ||
      host.find('@', 1) != std::string::npos || has_login(values["dbname"]) ||
      has_stray_at_sign(target)) {
    throw usage_error{
        "invalid host, port or database in the connection string; a URL starts with postgresql://, "
        "and in its password, write @ as %40 and / as %2F"};
  }
  return fmt::format("postgresql://{}{}{}/{}", host, port.empty() ? "" : ":", port,
                     values["dbname"]);
}

std::string database_error::with_hint() const {
  return hint.empty() ? what() : fmt::format("{}. {}", what(), hint);
}

sql_array::sql_array(of type) {
  // Dimensions, whether NULLs may occur, element type, size, lower bound.
  for (const std::uint32_t word : {1U, 1U, static_cast<std::uint32_t>(type), 0U, 1U}) {
    bytes_.append(big_endian(word).data(), sizeof word);
  }
}

sql_array::sql_array(std::span<const std::int64_t> numbers) : sql_array{of::bigint} {
  for (const auto number : numbers) {
    add(number);
  }
}

sql_array::sql_array(std::span<const std::string> texts) : sql_array{of::text} {
  for (const auto &text : texts) {
    add(text);
  }
}

void sql_array::add(std::optional<std::string_view> element) {
  const auto length = element ? static_cast<std::uint32_t>(element->size()) : UINT32_MAX;
  bytes_.append(big_endian(length).data(), sizeof length);
  bytes_ += element.value_or("");
  ++size_;
  std::ranges::copy(big_endian(size_), bytes_.begin() + array_size_offset);
}

void sql_array::add(std::int64_t number) {
  add(std::string_view{big_endian(static_cast<std::uint64_t>(number)).data(), sizeof number});
}

rows::rows(pg_result *result) : result_{result, PQclear} {}

int rows::size() const {
  return PQntuples(result_.get());
}
int rows::columns() const {
  return PQnfields(result_.get());
}
std::string_view rows::name(int column) const {
  return PQfname(result_.get(), column);
}
std::size_t rows::memory() const {
  return PQresultMemorySize(result_.get());
}

std::string_view rows::text(int row, int column) const {
  return {PQgetvalue(result_.get(), row, column),
          static_cast<std::size_t>(PQgetlength(result_.get(), row, column))};
}

std::optional<std::string_view> rows::field(int row, int column) const {
  if (PQgetisnull(result_.get(), row, column) != 0) {
    return std::nullopt;
  }
  return text(row, column);
}

std::int64_t rows::number(int row, int column) const {
  std::uint64_t value = 0;
  for (const char byte : text(row, column)) {
    value = value << 8U | static_cast<unsigned char>(byte);
  }
  return static_cast<std::int64_t>(value);
}

database::database(std::string target, std::optional<std::chrono::milliseconds> timeout)
    : target_{std::move(target)}, timeout_{timeout}, connection_{nullptr, PQfinish} {}

void database::connect() {
  // Defaults come first, so that the user's connection string overrides them. They make a server
  // that vanished an error within half a minute, where TCP alone would wait for hours.
  const std::array keywords{"fallback_application_name", "connect_timeout",
                            "keepalives_idle",           "keepalives_interval",
                            "tcp_user_timeout",          "dbname",
                            "client_encoding",           static_cast<const char *>(nullptr)};
  const char *connect_timeout = std::getenv("PGCONNECT_TIMEOUT") != nullptr ? "" : "10";
  const std::array values{"idem", connect_timeout, "10", "5", "30000", target_.c_str(), "UTF8", ""};
  connection_.reset(PQconnectdbParams(keywords.data(), values.data(), 1));
  try {
    if (PQstatus(connection_.get()) != CONNECTION_OK) {
      throw database_error{on_one_line(PQerrorMessage(connection_.get()))};
    }
    const auto found = execute(
        "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'idem'", {});
    if (found.size() == 0) {
      throw database_error{fmt::format(R"(extension "idem" is not installed in database "{}")",
                                       PQdb(connection_.get())),
                           "", "Name the right database, or run CREATE EXTENSION idem there."};
    }
    schema_ = found.text(0, 0);
  } catch (const database_error &error) {
    connection_.reset();
    throw database_error{error.what(), "", error.hint};
  }
}

rows database::run(std::string_view sql, std::initializer_list<sql_parameter> parameters) {
  if (!connection_) {
    connect();
  }
  constexpr std::string_view placeholder = "@idem@";
  std::string statement{sql};
  for (auto at = statement.find(placeholder); at != std::string::npos;
       at = statement.find(placeholder, at + schema_.size())) {
    statement.replace(at, placeholder.size(), schema_);
  }
  return execute(statement, parameters);
}

rows database::execute(const std::string &sql, std::initializer_list<sql_parameter> parameters) {
  std::vector<const char *> values;
  std::vector<int> lengths;
  std::vector<int> formats;
  for (const auto &[value, binary] : parameters) {
    values.push_back(value != nullptr ? value->c_str() : nullptr);
    lengths.push_back(value != nullptr ? static_cast<int>(value->size()) : 0);
    formats.push_back(binary ? 1 : 0);
  }
  PGconn *connection = connection_.get();
  standby_wait_cancelled_ = false;
  PQsetNoticeReceiver(
      connection,
      [](void *cancelled, const PGresult *notice) {
        *static_cast<bool *>(cancelled) |= detail::reports_cancelled_standby_wait(notice);
      },
      &standby_wait_cancelled_);
  PQsendQueryParams(connection, sql.c_str(), static_cast<int>(values.size()), nullptr,
                    values.data(), lengths.data(), formats.data(), 1);
  cancel_if_overdue();

  // The last result counts: a commit can fail after the rows have been sent.
  PGresult *last = nullptr;
  while (PGresult *next = PQgetResult(connection)) {
    PQclear(std::exchange(last, next));
  }
  rows result{last};
  if (PQresultStatus(last) == PGRES_TUPLES_OK && PQstatus(connection) == CONNECTION_OK) {
    // Acting on it could deliver an event, or acknowledge a delivery, that a failover then loses.
    if (standby_wait_cancelled_) {
      throw database_error{detail::cancelled_standby_wait, "57014"};
    }
    return result;
  }
  const auto sqlstate = error_field(last, PG_DIAG_SQLSTATE);
  // After a failover, the server that is now read-only must be left for the new primary.
  if (sqlstate.empty() || sqlstate == "25006" || PQstatus(connection) != CONNECTION_OK) {
    const auto message = on_one_line(PQerrorMessage(connection));
    connection_.reset();
    throw database_error{message};
  }
  throw database_error{error_field(last, PG_DIAG_MESSAGE_PRIMARY), sqlstate,
                       error_field(last, PG_DIAG_MESSAGE_HINT)};
}

// Not statement_timeout: behind a pooler, a session's settings do not stay with its client.
void database::cancel_if_overdue() {
  if (!timeout_) {
    return;
  }
  PGconn *connection = connection_.get();
  while (PQisBusy(connection) != 0) {
    pollfd socket{.fd = PQsocket(connection), .events = POLLIN, .revents = 0};
    if (poll(&socket, 1, static_cast<int>(timeout_->count())) == 0) {
      const std::unique_ptr<PGcancel, decltype(&PQfreeCancel)> cancel{PQgetCancel(connection),
                                                                      PQfreeCancel};
      std::array<char, 256> ignored{};
      PQcancel(cancel.get(), ignored.data(), ignored.size());
      return;
    }
    if (PQconsumeInput(connection) == 0) {
      return;
    }
  }
}

}  // namespace idem::cli
