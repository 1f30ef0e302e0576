// Events arrive, in order, through races, prepared transactions, crashes and moves.
#include <gmock/gmock.h>

#include <atomic>
#include <mutex>
#include <random>

#include "support/support.hpp"

namespace {

using idem::test::cluster;
using idem::test::database;
using idem::test::lines;
using idem::test::session;
using testing::ElementsAre;

/// Delivers until nothing is left, and returns the payloads.
lines deliver_all(session &relay) {
  lines all;
  for (lines batch{""}; !batch.empty(); all.insert(all.end(), batch.begin(), batch.end())) {
    batch = relay.rows(
        "SELECT payload FROM idem_outbox_fetch() WHERE idem_outbox_ack(ARRAY[receipt]) = 1");
  }
  return all;
}

/// Key a has a dead event and one behind it, key b one in a lease that has run out.
void make_backlog(session &db) {
  db.exec("SELECT idem_emit('t', 'a1', 'a'), idem_emit('t', 'a2', 'a'), idem_emit('t', 'b1', 'b')");
  db.exec(
      "SELECT idem_outbox_nack(receipt, 'no', 'permanent') "
      "FROM idem_outbox_fetch(lease => '1 us') WHERE payload = 'a1'");
}

void expect_backlog_then_new_events(session &db) {
  db.exec("SELECT idem_emit('t', 'a3', 'a'), idem_emit('t', 'b2', 'b')");
  EXPECT_THAT(deliver_all(db), ElementsAre("b1", "b2"));
  db.exec("SELECT idem_outbox_retry(topic => 't')");
  EXPECT_THAT(deliver_all(db), ElementsAre("a1", "a2", "a3"));
}

TEST(OutboxDelivery, ACommitEndsAWaitingFetch) {
  database db;
  session relay{db.direct()};
  relay.send("SELECT payload FROM idem_outbox_fetch(wait => '1 hour')");
  db.wait_for(
      "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Extension' "
      "AND datname = current_database())");
  db.exec("SELECT idem_emit('t', 'x')");
  EXPECT_THAT(relay.receive(), ElementsAre("x"));
}

TEST(OutboxDelivery, SurvivesACrashAndMoves) {
  cluster old_home{{"max_prepared_transactions=2", "wal_level=logical"}};
  database db{old_home};
  const cluster new_home{{"wal_retrieve_retry_interval=10ms"}};
  database subscriber{new_home};
  db.exec("CREATE PUBLICATION everything FOR ALL TABLES");
  subscriber.exec("CREATE SUBSCRIPTION moving CONNECTION $$" + db.direct().conninfo() +
                  "$$ PUBLICATION everything WITH (copy_data = false)");

  db.exec("BEGIN; SELECT idem_emit('t', 'prepared', 'p'); PREPARE TRANSACTION 'writer'");
  db.exec("SELECT idem_emit('t', 'fetched', 'f')");
  db.exec("BEGIN; SELECT idem_outbox_fetch(); PREPARE TRANSACTION 'relay'");
  make_backlog(db);
  old_home.crash();
  old_home.start();
  db.reconnect();
  EXPECT_THAT(db.rows("SELECT payload FROM idem_outbox_fetch(lease => '1 us')"), ElementsAre("b1"));
  db.exec("COMMIT PREPARED 'writer'");
  db.exec("ROLLBACK PREPARED 'relay'");
  EXPECT_THAT(db.rows("SELECT payload FROM idem_outbox_fetch(NULL, 2) "
                      "WHERE idem_outbox_ack(ARRAY[receipt]) = 1"),
              ElementsAre("prepared", "fetched"));

  database restored;
  const std::string dump = idem::test::scratch_path("dump");
  idem::test::output_of({"pg_dump", "--file", dump, db.direct().conninfo()});
  idem::test::output_of(
      {"psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", dump, restored.direct().conninfo()});
  expect_backlog_then_new_events(restored);

  db.exec("SELECT idem_outbox_fetch(lease => '1 us')");
  subscriber.wait_for("SELECT count(*) = 3 AND max(attempts) = 3 FROM idem.events");
  subscriber.exec("DROP SUBSCRIPTION moving");
  expect_backlog_then_new_events(subscriber);
}

/// Each writer has a key of its own, and numbers its events. IDEM_TEST_EVENTS makes it longer.
TEST(OutboxDelivery, RacingWritersAndRelaysKeepEachKeyInOrder) {
  constexpr int writers = 5;
  const auto events_each = idem::test::setting("IDEM_TEST_EVENTS", 10'000) / writers;
  database db;
  std::mutex mutex;
  std::array<std::int64_t, writers> delivered{};
  std::atomic<std::int64_t> left = events_each * writers;

  const auto write = [&](session &writer, int key) {
    for (std::int64_t number = 1; number <= events_each; ++number) {
      writer.exec("SELECT idem_emit('t', $1::int * 10 + $2::int, $2::text)",
                  {std::to_string(number), std::to_string(key)});
    }
  };
  const auto relay = [&](session &own, std::mt19937 random) {
    constexpr std::array levels{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};
    while (left > 0 && !testing::Test::HasFailure()) {
      own.exec(std::string{"BEGIN ISOLATION LEVEL "} + levels.at(random() % levels.size()));
      const lines rows =
          own.rows("SELECT payload, receipt FROM idem_outbox_fetch(NULL, $1, '1 hour', '10 ms')",
                   {std::to_string(1 + random() % 300)});
      const bool rolls_back = random() % 8 == 0;
      own.exec(rolls_back ? "ROLLBACK" : "COMMIT");
      std::array<bool, writers> has_failed{};
      std::string receipts;
      for (const std::string &row : rolls_back ? lines{} : rows) {
        const std::string receipt = row.substr(row.find('|') + 1);
        const std::int64_t payload = std::stoll(row);
        const auto key = static_cast<std::size_t>(payload % 10);
        if (!has_failed.at(key) && random() % 100 == 0) {
          has_failed.at(key) = true;
          own.exec("SELECT idem_outbox_nack($1, 'no', retry_after => '0')", {receipt});
        } else if (!has_failed.at(key)) {
          const std::scoped_lock hold{mutex};
          EXPECT_EQ(payload / 10, ++delivered.at(key)) << "key " << key;
          receipts += (receipts.empty() ? "" : ",") + receipt;
          --left;
        }
      }
      own.exec("SELECT idem_outbox_ack($1)", {'{' + receipts + '}'});
    }
  };
  idem::test::in_parallel(writers + 3, [&](int number) {
    session own = db.connect();
    number < writers ? write(own, number) : relay(own, std::mt19937(number));
  });
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.events"), 0);
}

}  // namespace
