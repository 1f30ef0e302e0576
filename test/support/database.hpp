// A database of a test's own.
#pragma once

#include <string>

#include "support/cluster.hpp"
#include "support/endpoint.hpp"
#include "support/session.hpp"

namespace idem::test {

/// A new database with the extension, and a superuser's direct session on it.
class database : public session {
 public:
  explicit database(const cluster &home = cluster::shared());
  /// Drops it, ending any other session.
  ~database();

  [[nodiscard]] const std::string &name() const { return direct_.database; }

  /// Where the code under test connects. With IDEM_TEST_PGBOUNCER=1, that is a PgBouncer.
  [[nodiscard]] endpoint at() const;
  [[nodiscard]] std::string conninfo() const { return at().conninfo(); }
  [[nodiscard]] session connect() const { return session{at()}; }
  /// For what needs a backend of its own.
  [[nodiscard]] const endpoint &direct() const { return direct_; }

  /// A new login role with a level of idem_grant, or none for "". It can create tables, and use
  /// those that the superuser creates afterwards.
  [[nodiscard]] std::string make_role(const std::string &level = "app");

  /// Waits until some session on this database is waiting for a lock.
  void wait_for_blocked_session();
  /// Ends every other client's backend on this database, and waits until they are gone.
  void kill_other_sessions();

 private:
  explicit database(const endpoint &created);

  endpoint direct_;
};

}  // namespace idem::test
