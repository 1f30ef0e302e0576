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
constexpr const char *kVacuums = "SELECT pg_stat_get_vacuum_count('idem.record'::regclass)";

// From another database, whose snapshots keep no row of this one.
void await_purge(const database &db, int count) {
  endpoint elsewhere = db.direct();
  elsewhere.database = "postgres";
  session watcher{elsewhere};
  watcher.wait_for("SELECT tup_deleted >= $2 FROM pg_stat_database WHERE datname = $1",
                   {db.name(), std::to_string(count)});
  watcher.wait_for(
      "SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'idem purge' AND datname = "
      "$1",
      {db.name()});
}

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

TEST(Purge, VacuumsATableThatTurnsOverBeforeAutovacuumComes) {
  const cluster server{{"autovacuum_naptime=1d"}};
  database db{server};
  add_expired_keys(db, 20'000);
  const std::string size = "SELECT pg_relation_size('idem.record')";
  const std::int64_t full_size = db.number(size);
  db.exec(kTraffic);
  await_purge(db, 20'000);
  EXPECT_EQ(db.number(kVacuums), 1);
  add_expired_keys(db, 19'000);
  EXPECT_EQ(db.number(size), full_size) << "new keys take the place of the purged ones";
}

TEST(Purge, LeavesATableUnvacuumedIfAutovacuumIsOffOrASnapshotKeepsItsRows) {
  for (const char *obstacle : {"ALTER TABLE idem.record SET (autovacuum_enabled = off)",
                               "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"}) {
    database db;
    add_expired_keys(db, 2500);
    session other{db.direct()};
    other.exec(obstacle);
    db.exec(kTraffic);
    await_purge(db, 2500);
    EXPECT_EQ(db.number(kVacuums), 0) << obstacle;
  }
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
