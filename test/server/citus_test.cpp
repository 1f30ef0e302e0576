// idem_distribute on a coordinator and two workers. Skipped where Citus is not installed.
#include <gtest/gtest.h>

#include <atomic>
#include <iostream>
#include <random>
#include <thread>

#include "support/support.hpp"

namespace idem::test {
namespace {

bool has_citus() {
  return session{cluster::shared().at()}.number(
             "SELECT count(*) FROM pg_available_extensions WHERE name = 'citus'") == 1;
}

struct citus_cluster {
  const cluster::settings settings{"shared_preload_libraries=citus",
                                   "wal_level=logical",
                                   "citus.enable_statistics_collection=off",
                                   "citus.shard_count=8",
                                   "citus.recover_2pc_interval=500ms",
                                   "fsync=off",
                                   "citus.local_hostname=" + cluster::shared().at().host};
  cluster coordinator{settings};
  std::array<cluster, 2> workers{cluster{settings}, cluster{settings}};
  session db{coordinator.at()};

  citus_cluster() {
    const std::string host = coordinator.at().host;
    db.exec("CREATE EXTENSION citus");
    db.exec("SELECT citus_set_coordinator_host($1, $2)",
            {host, std::to_string(coordinator.port())});
    for (const cluster &worker : workers) {
      session{worker.at()}.exec("CREATE EXTENSION citus");
      db.exec("SELECT citus_add_node($1, $2)", {host, std::to_string(worker.port())});
    }
    db.exec("CREATE EXTENSION idem");
    db.exec("SELECT idem_once('s', 'from before')");
    db.exec("SELECT idem_distribute()");
  }
};

TEST(Citus, IsRefusedWithoutCitus) {
  EXPECT_EQ(database{}.sqlstate("SELECT idem_distribute()"), "0A000");
}

TEST(Citus, KeepsThePromisesOfRequestsTokensAndBarriers) {
  if (!has_citus()) {
    GTEST_SKIP() << "the citus extension is not available";
  }
  citus_cluster citus;
  session &db = citus.db;
  db.exec("SELECT idem_distribute()");
  EXPECT_EQ(db.value("SELECT idem_once('s', 'from before')"), "f");

  session twin{citus.coordinator.at()};
  const std::string claim = "SELECT outcome, response FROM idem_claim('s', 'k', '1')";
  db.exec("BEGIN");
  EXPECT_EQ(db.value(claim), "claimed|");
  db.exec("SAVEPOINT s; SELECT idem_complete('s', 'k', 'undone'); ROLLBACK TO s");
  EXPECT_EQ(twin.value(claim), "in_progress|");
  db.exec("SELECT idem_complete('s', 'k', 'paid')");
  EXPECT_EQ(twin.value(claim), "in_progress|");
  db.exec("COMMIT");
  EXPECT_EQ(twin.value(claim), "replay|paid");
  EXPECT_EQ(twin.value("SELECT outcome FROM idem_claim('s', 'k', '2')"), "mismatch");

  db.exec("SELECT idem_claim('s', 'steps', lease => '1 microsecond')");
  db.exec("SELECT idem_checkpoint('s', 'steps', 'charged', attempt => 1)");
  EXPECT_EQ(db.value("SELECT key, step FROM idem.abandoned"), "steps|charged");
  EXPECT_EQ(twin.sqlstate("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT idem_claim('s', 'steps')"),
            "0A000");
  twin.exec("ROLLBACK");
  EXPECT_EQ(twin.value("SELECT outcome, attempt, step FROM idem_claim('s', 'steps')"),
            "resumed|2|charged");
  EXPECT_EQ(db.sqlstate("SELECT idem_complete('s', 'steps', attempt => 1)"), "ID001");

  const std::string token = db.value("SELECT idem_token_issue('s', 'ann', 'cart')");
  const std::string consume = "SELECT idem_token_consume('s', $1, 'ann', or_fail => false)";
  EXPECT_EQ(db.value(consume, {token}), "consumed");
  EXPECT_EQ(db.value(consume, {token}), "used");
  EXPECT_EQ(db.value("SELECT idem_barrier('g', 'b', 'cancel')"), "skip");
  EXPECT_EQ(db.value("SELECT idem_barrier('g', 'b', 'try')"), "skip");
  EXPECT_EQ(db.value("SELECT idem_barrier('g', 'c', 'try')"), "run");
  EXPECT_EQ(db.value("SELECT idem_barrier('g', 'c', 'confirm')"), "run");
  EXPECT_EQ(db.sqlstate("SELECT idem_barrier('g', 'c', 'cancel')"), "ID003");

  db.exec("SELECT idem_once_each('brief', '{a, b, c}', '1 microsecond')");
  db.exec("SELECT idem_purge()");
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.record WHERE scope = 'brief'"), 0);

  EXPECT_NE(db.value("SELECT idem_lock_acquire('l', 'me')"), "");
  session worker{citus.workers[0].at()};
  EXPECT_EQ(worker.sqlstate(claim), "0A000");
  EXPECT_EQ(worker.sqlstate("SELECT idem_lock_acquire('l', 'you')"), "0A000");
}

// Work on the coordinator that fails after Citus would have committed a lone worker.
TEST(Citus, AKeyOnAWorkerIsAtomicWithWorkOnTheCoordinator) {
  if (!has_citus()) {
    GTEST_SKIP() << "the citus extension is not available";
  }
  citus_cluster citus;
  session &db = citus.db;
  session other{citus.coordinator.at()};
  db.exec("CREATE TABLE seats (id int)");
  const std::string skew =
      "BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO seats SELECT count(*) FROM seats";
  db.exec(skew);
  other.exec(skew);
  EXPECT_EQ(db.value("SELECT idem_once('s', 'k')"), "t");
  other.exec("COMMIT");
  EXPECT_EQ(db.sqlstate("COMMIT"), "40001");
  EXPECT_EQ(other.value("SELECT idem_once('s', 'k')"), "t");
}

struct citus_storm {
  const citus_cluster &citus;
  const std::int64_t keys = setting("IDEM_CITUS_KEYS", 1500);
  std::atomic<std::int64_t> claims = 0;
  std::atomic<std::int64_t> replays = 0;
  std::atomic<std::int64_t> errors = 0;
  std::atomic<std::int64_t> wrong_replays = 0;

  // True once the key is finished.
  bool attempt(session &db, const std::string &key, std::mt19937 &random) {
    constexpr std::array kLevels{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};
    db.exec(std::string{"BEGIN ISOLATION LEVEL "} + kLevels[random() % kLevels.size()]);
    const std::string answer =
        db.value("SELECT outcome, response FROM idem_claim('storm', $1)", {key});
    ++claims;
    if (answer == "claimed|") {
      db.exec(
          "WITH effect AS (INSERT INTO effects (key) VALUES ($1) RETURNING id)"
          " SELECT idem_complete('storm', $1, id) FROM effect",
          {key});
      db.exec(random() % 5 == 0 ? "ROLLBACK" : "COMMIT");
      return false;
    }
    db.exec("ROLLBACK");
    if (answer == "in_progress|") {
      return false;
    }
    ++replays;
    wrong_replays +=
        db.rows("SELECT 'replay|' || id FROM effects WHERE key = $1", {key}) == lines{answer} ? 0
                                                                                              : 1;
    return true;
  }

  void run_client(int seed) {
    std::mt19937 random(seed);
    session db{citus.coordinator.at()};
    db.exec("SET client_min_messages = error");
    for (std::int64_t key = 0; key < keys;) {
      try {
        key += attempt(db, std::to_string(key), random) ? 1 : 0;
      } catch (const sql_failure &) {
        ++errors;
        db.exec("ROLLBACK");
        std::this_thread::sleep_for(std::chrono::milliseconds{2});
      }
    }
  }
};

TEST(Citus, AStormHasOneEffectForEachKeyThroughAWorkerCrashAndAShardMove) {
  if (!has_citus()) {
    GTEST_SKIP() << "the citus extension is not available";
  }
  citus_cluster citus;
  session &db = citus.db;
  db.exec("CREATE TABLE effects (id bigserial, key text); CREATE INDEX ON effects (key)");
  citus_storm storm{citus};
  const auto await_effects = [&](std::int64_t count) {
    wait_until(
        "the storm", [&] { return db.number("SELECT count(*) FROM effects") >= count; },
        std::chrono::minutes{10});
  };
  constexpr int kClients = 4;
  in_parallel(kClients + 1, [&](int thread) {
    if (thread < kClients) {
      storm.run_client(thread);
      return;
    }
    await_effects(storm.keys / 4);
    citus.workers[0].crash();
    citus.workers[0].start();
    // Its connection to that worker is dead, and a shard move does not try another.
    db.reconnect();
    await_effects(storm.keys / 2);
    db.exec(
        "SELECT citus_move_shard_placement(shardid, nodename, nodeport, nodename, $2)"
        " FROM (SELECT * FROM pg_dist_shard_placement WHERE nodeport = $1 LIMIT 1) placement",
        {std::to_string(citus.workers[0].port()), std::to_string(citus.workers[1].port())});
  });
  std::cout << storm.claims << " claims, " << storm.replays << " replays, " << storm.errors
            << " errors retried\n";
  EXPECT_EQ(db.value("SELECT count(*) = $1, count(DISTINCT key) = $1 FROM effects",
                     {std::to_string(storm.keys)}),
            "t|t");
  EXPECT_EQ(storm.wrong_replays, 0);
}

}  // namespace
}  // namespace idem::test
