#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <idem/idem.hpp>
#include <thread>

#include "support/support.hpp"

namespace {

using namespace std::literals;
using idem::test::wait_until;

class Locks : public testing::Test {
 protected:
  std::int64_t holders() { return db.number("SELECT count(*) FROM idem.locks"); }

  void wait_for_renewal() {
    const std::string before = db.value("SELECT lease_until FROM idem.lock");
    db.wait_for("SELECT lease_until > $1 FROM idem.lock", {before});
  }

  void wait_for_waiter() {
    db.wait_for(
        "SELECT count(*) > 0 FROM pg_stat_activity "
        "WHERE datname = current_database() AND wait_event_type = 'Extension'");
  }

  idem::test::database db;
  idem::client client{db.conninfo()};
};

TEST_F(Locks, AShortLeaseIsRenewedThoughALongerOneWasTakenFirst) {
  const idem::lock slow{client, "slow", {.lease = 1h}};
  const idem::lock quick{client, "quick", {.lease = 3s}};
  const std::string first_end = db.value("SELECT lease_until FROM idem.lock WHERE name = 'quick'");
  db.wait_for("SELECT lease_until > $1 FROM idem.lock WHERE name = 'quick'", {first_end});
  EXPECT_TRUE(slow.held());
}

TEST_F(Locks, AreRenewedInAProcessThatWasForkedAfterAnEarlierOne) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer cannot start a thread after a fork of several";
#endif
  idem::test::process service{[&] {
    idem::client own{db.conninfo()};
    idem::lock{own, "before"}.release();
    if (const pid_t child = fork(); child != 0) {
      waitpid(child, nullptr, 0);
      return;
    }
    const idem::lock after{own, "after", {.lease = 3s}};
    idem::test::session{db.direct()}.wait_for(
        "SELECT count(*) = 1 FROM pg_class WHERE relname = 'seen'");
  }};
  db.wait_for("SELECT count(*) = 1 FROM idem.locks WHERE name = 'after'");
  const std::string first_end = db.value("SELECT lease_until FROM idem.lock WHERE name = 'after'");
  db.wait_for("SELECT lease_until > $1 FROM idem.lock WHERE name = 'after'", {first_end});
  db.exec("CREATE TABLE seen ()");
  EXPECT_EQ(service.wait(), 0);
}

TEST_F(Locks, ExcludeUntilReleasedOrDestroyed) {
  std::optional<idem::lock> first = idem::lock::try_acquire(client, "job");
  ASSERT_TRUE(first);
  EXPECT_THROW((void)(idem::lock{client, "job", {.wait = 5ms}}), idem::lock_busy);
  EXPECT_FALSE(idem::lock::try_acquire(client, "job"));

  idem::lock moved = std::move(first.value());
  first.reset();
  EXPECT_TRUE(moved.held());
  EXPECT_TRUE(moved.release());
  EXPECT_FALSE(moved.held());
  EXPECT_FALSE(moved.release());
  EXPECT_THROW(client.transact([&](auto &tx) { moved.check(tx); }), idem::stale_fence);
  {
    const idem::lock second{client, "job", {.lease = idem::forever, .on_lost = [] { FAIL(); }}};
    EXPECT_GT(second.fence(), moved.fence());
    EXPECT_TRUE(second.held());
  }
  EXPECT_EQ(holders(), 0);
}

TEST_F(Locks, AreRenewedWhileThePoolIsFullOfACheckedSnapshot) {
  idem::client narrow{db.conninfo(), {.pool_size = 1, .retry_deadline = {}}};
  const idem::lock guard{narrow, "job", {.lease = 2s}};
  narrow.transact(
      [&](auto &tx) {
        guard.check(tx);
        wait_for_renewal();
        guard.check(tx);
      },
      {.isolation = idem::isolation::repeatable_read});
  EXPECT_TRUE(guard.held());
}

TEST_F(Locks, RenewalsOutliveTheirConnection) {
  idem::test::proxy network{db.at()};
  idem::client remote{network.conninfo()};
  const idem::lock guard{remote, "job", {.lease = 2s}};
  network.on_next_commit(idem::test::fate::cut_before);
  wait_for_renewal();
  EXPECT_TRUE(guard.held());
}

TEST_F(Locks, TellTheHolderOfARefusedRenewal) {
  std::atomic<int> told = 0;
  {
    const idem::lock guard{client, "job", {.lease = 600ms, .on_lost = [&] { ++told; }}};
    db.exec(
        "SELECT idem_lock_release('job', fence), idem_lock_acquire('job', 'rival') FROM idem.lock");
    wait_until("the loss", [&] { return told > 0; });
    EXPECT_FALSE(guard.held());
    EXPECT_THROW(client.transact([&](auto &tx) { guard.check(tx); }), idem::stale_fence);
  }
  EXPECT_EQ(told, 1);
  EXPECT_EQ(db.value("SELECT owner FROM idem.locks"), "rival");
}

TEST_F(Locks, AHolderCutOffKnowsBeforeARivalGetsIn) {
  idem::test::proxy network{db.at()};
  idem::client remote{network.conninfo()};
  std::atomic<bool> told = false;
  // A slow reply must not make the lease seem to start late.
  network.delay(100ms);
  const idem::lock cut_off{remote, "job", {.lease = 600ms, .on_lost = [&] { told = true; }}};
  network.stall();
  const idem::lock rival{client, "job", {.wait = 1min}};
  EXPECT_FALSE(cut_off.held());
  wait_until("the loss, while a renewal hangs", [&] { return told.load(); });
  network.delay(0ms);
  network.stall(false);
}

TEST_F(Locks, ALostReplyToTheAcquireIsSafe) {
  idem::test::proxy network{db.at()};
  idem::client remote{network.conninfo()};
  network.on_next_commit(idem::test::fate::cut_after);
  idem::lock guard{remote, "job"};
  EXPECT_EQ(guard.fence(), db.number("SELECT fence FROM idem.locks"));
  network.on_next_commit(idem::test::fate::cut_after);
  EXPECT_TRUE(guard.release());
}

TEST_F(Locks, AWaiterGetsInAfterTheReleaseAndTheLastCheckedTransaction) {
  idem::lock guard{client, "job", {.lease = 1h}};
  idem::test::session waiter{db.direct()};
  client.transact([&](auto &tx) {
    guard.check(tx);
    waiter.send("SELECT idem_lock_acquire('job', 'waiter', wait => '1 hour') > 0");
    wait_for_waiter();
    EXPECT_TRUE(guard.release());
    EXPECT_EQ(db.value("SELECT idem_lock_acquire('job', 'other', wait => '30 ms')"), "");
    EXPECT_EQ(holders(), 0);
  });
  EXPECT_THAT(waiter.receive(), testing::ElementsAre("t"));
}

TEST_F(Locks, AWaitCanBeCancelled) {
  const idem::lock guard{client, "job"};
  const std::jthread waiter{[&](const std::stop_token &stop) {
    EXPECT_FALSE(idem::lock::try_acquire(client, "job", {.wait = idem::forever, .cancel = stop}));
  }};
  wait_for_waiter();
}

TEST_F(Locks, ACrowdTakesTurnsWithRisingFencesWhileThePurgeRuns) {
  db.exec("CREATE TABLE counter AS SELECT 0 AS n, 0::bigint AS fence");
  const std::jthread purger{[&](const std::stop_token &stop) {
    for (auto admin = db.connect(); !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
      admin.exec("SELECT idem_purge()");
    }
  }};
  const auto turns = idem::test::setting("IDEM_TEST_LOCK_TURNS", 25);
  idem::test::in_parallel(8, [&](int thread) {
    for (int turn = 0; turn < turns; ++turn) {
      idem::lock guard{client, "job", {.lease = 1h, .wait = 1h}};
      client.transact([&](pqxx::transaction_base &tx) {
        guard.check(tx);
        const pqxx::result seen = tx.exec("TABLE counter");
        EXPECT_GT(guard.fence(), seen[0]["fence"].as<std::int64_t>());
        // The check alone must keep the next holder out.
        if (thread % 2 == 0) {
          guard.release();
        }
        tx.exec("UPDATE counter SET n = " + std::to_string(seen[0]["n"].as<int>() + 1) +
                ", fence = " + std::to_string(guard.fence()));
      });
    }
  });
  EXPECT_EQ(db.number("SELECT n FROM counter"), 8 * turns);
}

TEST_F(Locks, SurviveADumpAndFencesRisePastIt) {
  idem::lock kept{client, "kept", {.lease = 1h}};
  const std::string dump = idem::test::scratch_path("dump");
  idem::test::output_of({"pg_dump", "-f", dump, db.direct().conninfo()});
  const std::int64_t after_the_dump = idem::lock{client, "job"}.fence();

  idem::test::database restored;
  idem::test::output_of(
      {"psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", dump, restored.direct().conninfo()});
  EXPECT_EQ(restored.value("SELECT idem_lock_acquire('kept', 'rival')"), "");
  EXPECT_EQ(restored.number("SELECT fence FROM idem.locks"), kept.fence());
  EXPECT_GT(restored.number("SELECT idem_lock_acquire('job', 'rival')"), after_the_dump);
}

TEST(PreparedLocks, ACheckHoldsOffATakeoverAcrossACrash) {
  idem::test::cluster server{{"fsync=off", "max_prepared_transactions=1"}};
  idem::test::database db{server};
  const std::string fence = db.value("SELECT idem_lock_acquire('job', 'ann', '1 hour')");
  db.exec("BEGIN; SELECT idem_lock_check('job', " + fence + "); PREPARE TRANSACTION 'work'");
  db.exec("SELECT idem_lock_release('job', $1)", {fence});
  server.crash();
  server.start();
  db.reconnect();
  EXPECT_EQ(db.value("SELECT idem_lock_acquire('job', 'bob')"), "");
  db.exec("COMMIT PREPARED 'work'");
  EXPECT_GT(db.number("SELECT idem_lock_acquire('job', 'bob')"), std::stoll(fence));
}

}  // namespace
