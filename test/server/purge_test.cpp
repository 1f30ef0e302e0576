// The purge that traffic starts, with nothing preloaded.
#include <gtest/gtest.h>

#include "support/support.hpp"

namespace idem::test {
namespace {

// Leaves expired rows behind without starting a purge.
void add_expired_keys(session &db, int count) {
  db.exec("SET idem.auto_purge = off");
  db.exec("SELECT idem_once('s', 'live')");
  db.exec(
      "SELECT idem_once_each('s', ARRAY(SELECT g::text FROM generate_series(1, $1) g),"
      " '1 microsecond')",
      {std::to_string(count)});
  db.exec("RESET idem.auto_purge");
}

constexpr const char *kTraffic = "SELECT idem_once('s', 'live')";

TEST(Purge, TrafficRemovesExpiredRowsWhateverTheDatabasesDefaults) {
  database db;
  add_expired_keys(db, 2500);
  db.exec("ALTER DATABASE " + db.name() + " SET default_transaction_read_only = on");
  db.exec("ALTER DATABASE " + db.name() + " SET default_transaction_isolation = serializable");
  db.exec("BEGIN");
  db.exec(kTraffic);
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.record"), 2501) << "not in the user's transaction";
  db.exec("COMMIT");
  db.wait_for("SELECT count(*) = 1 FROM idem.record");
  db.wait_for("SELECT value IS NOT NULL FROM idem.health WHERE figure = 'last_purge_age'");
  EXPECT_EQ(db.value("SELECT key FROM idem.record"), "live");
}

TEST(Purge, ManyConnectionsStartOneWorkerAndItMakesWayForDropDatabase) {
  const cluster server;
  session admin{server.at()};
  admin.exec("CREATE DATABASE busy");
  {
    session db{server.at("busy")};
    db.exec("CREATE EXTENSION idem");
    add_expired_keys(db, 60'000);
    // A slow purge: the whole of it would outlast the five seconds that DROP DATABASE waits.
    db.exec(
        "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " IF OLD.key LIKE '%00' THEN PERFORM pg_sleep(0.03); END IF; RETURN OLD; END $$;"
        "CREATE TRIGGER dawdle BEFORE DELETE ON idem.record FOR EACH ROW EXECUTE FUNCTION "
        "dawdle()");
    in_parallel(10, [&](int) { session{server.at("busy")}.exec(kTraffic); });
    db.wait_for("SELECT count(*) < 60000 FROM idem.record");
    EXPECT_EQ(
        admin.number("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'idem purge'"), 1);
  }
  EXPECT_EQ(admin.sqlstate("DROP DATABASE busy"), "00000");
}

TEST(Purge, RequestsWorkWhenNoWorkerCanStart) {
  const cluster server{{"max_worker_processes=0"}};
  session db{server.at()};
  db.exec("CREATE EXTENSION idem");
  add_expired_keys(db, 10);
  EXPECT_EQ(db.value(kTraffic), "f");
  EXPECT_NE(server.log().find("could not start the idem purge"), std::string::npos);
  EXPECT_EQ(db.number("SELECT idem_purge()"), 10);
}

}  // namespace
}  // namespace idem::test
