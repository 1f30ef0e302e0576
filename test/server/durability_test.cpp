// A replay never confirms a commit that a crash or a failover could still lose.
#include <gtest/gtest.h>

#include "support/support.hpp"

namespace idem::test {
namespace {

void finish_asynchronously(session &writer, const std::string &key) {
  writer.exec("BEGIN; SET LOCAL synchronous_commit = off");
  writer.exec("SELECT idem_claim('s', $1)", {key});
  writer.exec("SELECT idem_complete('s', $1, 'paid'::text)", {key});
  writer.exec("COMMIT");
}

TEST(Durability, AReplayedAsynchronousCommitSurvivesACrash) {
  cluster server{{"idem.auto_purge=off", "autovacuum=off", "bgwriter_lru_maxpages=0"}};
  session db{server.at()};
  db.exec("CREATE EXTENSION idem");
  const std::vector<std::pair<std::string, std::string>> repeats{
      {"SELECT outcome FROM idem_claim('s', $1)", "replay"},
      {"SELECT outcome FROM idem_lookup('s', $1)", "replay"},
      {"SELECT idem_once('s', $1)", "f"},
      {"SELECT count(*) FROM idem_once_each('s', ARRAY[$1])", "0"}};
  // Nothing else writes out an asynchronous commit while the WAL writer is stopped.
  const auto wal_writer = static_cast<pid_t>(
      db.number("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'"));
  ASSERT_EQ(kill(wal_writer, SIGSTOP), 0);
  for (const auto &[repeat, answer] : repeats) {
    finish_asynchronously(db, repeat);
    const std::string committed_at = db.value("SELECT pg_current_wal_insert_lsn()");
    EXPECT_EQ(db.value(repeat, {repeat}), answer);
    EXPECT_EQ(db.value("SELECT pg_current_wal_flush_lsn() >= $1", {committed_at}), "t") << repeat;
  }
  kill(wal_writer, SIGKILL);
  server.crash();
  server.start();
  db.reconnect();
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.requests WHERE status = 'finished'"), 4);
}

TEST(Durability, AReplayWaitsForTheSynchronousStandby) {
  const cluster primary;
  session db{primary.at()};
  db.exec("CREATE EXTENSION idem");
  cluster standby = primary.make_standby();
  db.exec("ALTER SYSTEM SET synchronous_standby_names = '*'");
  db.exec("SELECT pg_reload_conf()");
  db.wait_for("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'");
  standby.stop();
  finish_asynchronously(db, "k");

  session caller{primary.at()};
  const std::string replay = "SELECT response FROM idem_claim('s', 'k')";
  const std::string waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  caller.send(replay);
  db.wait_for("SELECT coalesce(bool_or(pg_cancel_backend(pid)), false) " + waiting);
  try {
    caller.receive();
    ADD_FAILURE() << "a cancelled wait confirmed the commit";
  } catch (const sql_failure &failure) {
    EXPECT_EQ(failure.sqlstate, "57014");
  }

  // A caller whose own commit would not wait does not wait here either.
  db.exec("SET synchronous_commit = local");
  EXPECT_EQ(db.value(replay), "paid");

  caller.send(replay);
  db.wait_for("SELECT count(*) = 1 " + waiting);
  standby.start();
  EXPECT_EQ(caller.receive(), lines{"paid"});
}

TEST(Durability, AStandbyLooksUpAndReplaysButClaimsNothing) {
  const cluster primary;
  session db{primary.at()};
  db.exec("CREATE EXTENSION idem");
  db.exec("SELECT idem_claim('s', 'done'); SELECT idem_complete('s', 'done', 'paid')");
  db.exec("SELECT idem_claim('s', 'held', lease => '1 hour')");
  db.exec("SELECT idem_claim('s', 'left', lease => '1 microsecond')");
  const cluster standby = primary.make_standby();
  session reader{standby.at()};
  EXPECT_EQ(reader.rows("SELECT outcome FROM unnest('{done,held,left,new}'::text[]) key,"
                        " idem_lookup('s', key)"),
            (lines{"replay", "in_progress", "abandoned", "unknown"}));
  EXPECT_EQ(reader.value("SELECT response FROM idem_claim('s', 'done')"), "paid");
  EXPECT_EQ(reader.value("SELECT idem_once('s', 'done')"), "f");
  for (const char *write :
       {"idem_claim('s', 'new')", "idem_claim('s', 'left')", "idem_once('s', 'new')",
        "idem_release('s', 'held', 1)", "idem_purge()"}) {
    EXPECT_EQ(reader.sqlstate(std::string{"SELECT "} + write), "25006") << write;
  }
}

TEST(Durability, AWaitOnAStandbyEndsWhileThePrimaryStillHoldsTheKey) {
  const cluster primary;
  session db{primary.at()};
  db.exec("CREATE EXTENSION idem");
  db.exec("BEGIN; SELECT idem_once('s', 'k')");
  const cluster standby = primary.make_standby();
  session reader{standby.at()};
  reader.exec("SET statement_timeout = '1 min'");
  EXPECT_EQ(reader.value("SELECT outcome FROM idem_claim('s', 'k', wait => '20 ms')"),
            "in_progress");
}

TEST(Durability, PreparedTransactionsHoldTheirKeysAcrossACrash) {
  cluster server;
  session db{server.at()};
  db.exec("CREATE EXTENSION idem");
  const auto prepare = [&](const std::string &key, bool complete) {
    db.exec("BEGIN");
    db.exec("SELECT idem_claim('s', $1, lease => '1 hour')", {key});
    if (complete) {
      db.exec("SELECT idem_complete('s', $1, 'paid'::text)", {key});
    }
    db.exec("PREPARE TRANSACTION '" + key + "'");
  };
  prepare("finished", true);
  prepare("open", false);
  prepare("undone", true);
  const std::string claims =
      "SELECT outcome FROM unnest('{finished,open,undone}'::text[]) key, idem_claim('s', key)";
  EXPECT_EQ(db.rows(claims), lines(3, "in_progress"));

  server.crash();
  server.start();
  db.reconnect();
  EXPECT_EQ(db.rows(claims), lines(3, "in_progress"));
  db.exec("COMMIT PREPARED 'finished'");
  db.exec("COMMIT PREPARED 'open'");
  db.exec("ROLLBACK PREPARED 'undone'");
  EXPECT_EQ(db.rows(claims), (lines{"replay", "in_progress", "claimed"}));
  EXPECT_EQ(db.sqlstate("SELECT idem_complete('s', 'open', attempt => 1)"), "00000");
}

}  // namespace
}  // namespace idem::test
