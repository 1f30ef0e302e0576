// SQL in one line, on plain libpq.
#pragma once

#include <libpq-fe.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "support/endpoint.hpp"

namespace idem::test {

struct sql_failure : std::runtime_error {
  sql_failure(const std::string &message, std::string code)
      : runtime_error{message}, sqlstate{std::move(code)} {}

  /// 08006 for a lost connection.
  std::string sqlstate;
};

using parameters = std::vector<std::optional<std::string>>;
using lines = std::vector<std::string>;

/// One connection, in autocommit. A failure throws sql_failure. Without parameters, `sql` may be
/// several statements, and the result is the last one's.
class session {
 public:
  explicit session(const endpoint &to);

  void exec(const std::string &sql, const parameters &values = {});
  /// A line for each row, as `psql -At` prints it: columns joined by '|', NULL as nothing.
  [[nodiscard]] lines rows(const std::string &sql, const parameters &values = {});
  /// The line of the only row.
  [[nodiscard]] std::string value(const std::string &sql, const parameters &values = {});
  [[nodiscard]] std::int64_t number(const std::string &sql, const parameters &values = {});
  /// The SQLSTATE of the statement's failure, or 00000 if it succeeds.
  [[nodiscard]] std::string sqlstate(const std::string &sql, const parameters &values = {});
  /// Polls until the query returns true.
  void wait_for(const std::string &sql, const parameters &values = {});

  /// Starts a statement that will block, and collects its rows later.
  void send(const std::string &sql, const parameters &values = {});
  lines receive();

  /// A named statement. The rows of run_prepared() are as those of rows().
  void prepare(const std::string &name, const std::string &sql);
  lines run_prepared(const std::string &name, const parameters &values = {});

  /// A new connection to the same place, as after a restart.
  void reconnect();
  [[nodiscard]] PGconn *raw() const { return connection_.get(); }

 private:
  void require_open() const;

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

}  // namespace idem::test
