#include "support/database.hpp"

#include "support/environment.hpp"
#include "support/pgbouncer.hpp"

namespace idem::test {
namespace {

endpoint create_database(const cluster &home) {
  const std::string name = unique_name("test");
  session{home.at()}.exec("CREATE DATABASE " + name + " TEMPLATE template0");
  return home.at(name);
}

}  // namespace

database::database(const cluster &home) : database{create_database(home)} {}

database::database(const endpoint &created) : session{created}, direct_{created} {
  exec("CREATE EXTENSION idem");
}

database::~database() {
  // A cluster of the test's own may be down or waiting for a standby, and goes as a whole.
  try {
    if (direct_.port == cluster::shared().port()) {
      session{cluster::shared().at()}.exec("DROP DATABASE " + name() + " WITH (FORCE)");
    }
  } catch (const std::exception &) {
    // A prepared transaction can keep it alive, until the shared cluster goes too.
  }
}

endpoint database::at() const {
  if (setting("IDEM_TEST_PGBOUNCER", 0) == 0 || direct_.port != cluster::shared().port()) {
    return direct_;
  }
  static const pgbouncer pooler{cluster::shared()};
  return direct_.via(pooler.port());
}

std::string database::make_role(const std::string &level) {
  std::string role = unique_name("role");
  exec("CREATE ROLE " + role + " LOGIN PASSWORD '" + cluster_variable("PGPASSWORD") + "'");
  exec("GRANT CREATE ON SCHEMA public TO " + role);
  exec("ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO " + role);
  exec("ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO " + role);
  if (!level.empty()) {
    exec("SELECT idem_grant($1, $2)", {role, level});
  }
  return role;
}

void database::wait_for_blocked_session() {
  wait_for(
      "SELECT count(*) > 0 FROM pg_stat_activity, pg_stat_clear_snapshot()"
      " WHERE datname = current_database() AND wait_event_type = 'Lock'");
}

void database::kill_other_sessions() {
  const std::string killed = value(
      "WITH others AS MATERIALIZED (SELECT pid FROM pg_stat_activity"
      " WHERE datname = current_database() AND backend_type = 'client backend'"
      " AND pid <> pg_backend_pid())"
      " SELECT ARRAY(SELECT pid FROM others WHERE pg_terminate_backend(pid))");
  wait_for(
      "SELECT count(*) = 0 FROM pg_stat_activity, pg_stat_clear_snapshot() WHERE pid = ANY ($1)",
      {killed});
}

}  // namespace idem::test
