// The client's pool, its options and its plain transactions.
#include <array>
#include <latch>
#include <memory>
#include <stdexcept>

#include "client/shop.hpp"

namespace {

using namespace std::literals;

using Pool = idem::test::shop;

TEST_F(Pool, OneKeyFromManyThreadsWithTwoRequestsHasOneEffect) {
  std::atomic<int> connections = 0;
  idem::client client{db.conninfo(),
                      {.pool_size = 4, .on_connect = [&](auto &) { ++connections; }}};
  std::array<std::atomic<int>, 2> answered{};
  idem::test::in_parallel(32, [&](int thread) {
    try {
      const idem::request asked{
          .scope = "s", .key = "k", .request = std::to_string(thread % 2), .wait = 1min};
      EXPECT_EQ(client.run(asked, charge()).body, "1");
      ++answered.at(thread % 2);
    } catch (const idem::mismatch &) {
      // Counted by its absence.
    }
  });
  EXPECT_EQ(calls, 1);
  EXPECT_THAT((std::array{answered[0].load(), answered[1].load()}),
              testing::UnorderedElementsAre(0, 16));
  EXPECT_LE(connections, 4);
}

TEST_F(Pool, OnConnectSetsUpEachNewConnection) {
  idem::client client{db.direct().conninfo(), {.on_connect = [](auto &connection) {
                        pqxx::nontransaction{connection}.exec("SET application_name = 'till'");
                      }}};
  const auto work = [](pqxx::transaction_base &tx) {
    tx.exec("INSERT INTO charges DEFAULT VALUES");
    return tx.exec("SHOW application_name")[0][0].as<std::string>();
  };
  db.kill_other_sessions();
  EXPECT_EQ(client.run(order, work).body, "till");
}

TEST_F(Pool, WhatCannotWorkFailsInTheConstructor) {
  EXPECT_THROW(idem::client{db.direct().as("nobody_at_all").conninfo()}, pqxx::broken_connection);
  EXPECT_THROW((idem::client{db.conninfo(), {.pool_size = 0}}), std::invalid_argument);
  EXPECT_THROW((idem::client{db.conninfo(), {.on_connect = [](auto &) { throw 7; }}}), int);
}

TEST_F(Pool, AMissingGrantOrExtensionIsReportedAtOnce) {
  idem::client stranger{db.at().as(db.make_role("")).conninfo()};
  EXPECT_THROW(stranger.run(order, charge()), pqxx::insufficient_privilege);
  db.exec("DROP EXTENSION idem");
  idem::client early{db.conninfo()};
  EXPECT_THROW(early.run(order, charge()), pqxx::undefined_function);
  db.exec("CREATE EXTENSION idem");
  EXPECT_FALSE(early.run(order, charge()).replayed);
}

TEST_F(Pool, ACallThatFindsNoFreeConnectionTimesOut) {
  idem::client client{db.conninfo(), {.pool_size = 1, .pool_timeout = 10ms}};
  EXPECT_THROW(client.transact([&](auto &) { client.run(order, charge()); }), idem::pool_exhausted);
  EXPECT_FALSE(client.run(order, charge()).replayed);
}

TEST_F(Pool, ACallLosesOneAttemptHoweverManyIdleConnectionsAreDead) {
  constexpr int size = 6;
  std::atomic<int> connections = 0;
  idem::client client{db.direct().conninfo(),
                      {.pool_size = size, .on_connect = [&](auto &) { ++connections; }}};
  std::latch all_busy{size};
  idem::test::in_parallel(
      size, [&](int /*thread*/) { client.transact([&](auto &) { all_busy.arrive_and_wait(); }); });
  db.kill_other_sessions();
  EXPECT_THROW(client.run(order, charge(), {.retry_deadline = 0s}), pqxx::broken_connection);
  client.run(order, charge(), {.retry_deadline = 0s});
  EXPECT_EQ(connections, size + 1);
}

TEST_F(Pool, AFullServerIsServedByTheConnectionsThatAreOpen) {
  const std::string role = db.make_role();
  db.exec("GRANT ALL ON charges, charges_id_seq TO " + role);
  db.exec("ALTER ROLE " + role + " CONNECTION LIMIT 1");
  idem::client client{db.direct().as(role).conninfo()};
  idem::test::in_parallel(
      4, [&](int thread) { client.run({.scope = "s", .key = std::to_string(thread)}, charge()); });
  EXPECT_EQ(charges(), 4);
}

TEST_F(Pool, TransactRetriesRealConflictsAndReturnsTheLastResult) {
  db.exec("CREATE TABLE counter AS SELECT 0 AS n");
  idem::client client{db.conninfo(), {.isolation = idem::isolation::repeatable_read}};
  const std::unique_ptr<int> seen = client.transact([&](pqxx::transaction_base &tx) {
    const int before = tx.exec("TABLE counter")[0][0].as<int>();
    if (++calls == 1) {
      db.exec("UPDATE counter SET n = 10");
    }
    tx.exec("UPDATE counter SET n = " + std::to_string(before + 1));
    return std::make_unique<int>(before);
  });
  EXPECT_EQ(*seen, 10);
  EXPECT_EQ(db.value("TABLE counter"), "11");
}

TEST_F(Pool, TransactNeverReportsARolledBackTransactionAsCommitted) {
  idem::client client{db.conninfo()};
  const auto swallowing = [&](pqxx::transaction_base &tx) {
    EXPECT_THROW(charge_then("SELECT 1 / 0")(tx), pqxx::data_exception);
  };
  EXPECT_EQ(failure_of([&] { client.transact(swallowing); }), "25P02");
  EXPECT_THROW(client.transact(charge_then("ROLLBACK", 9)), pqxx::usage_error);
  EXPECT_EQ(charges(), 0);
}

TEST_F(Pool, RunOnAConnectionWithATransactionOpenLeavesThatAlone) {
  pqxx::connection own{db.conninfo()};
  pqxx::work mine{own};
  charge()(mine);
  EXPECT_THROW(idem::run(own, order, charge()), pqxx::usage_error);
  mine.commit();
  EXPECT_EQ(charges(), 1);
}

}  // namespace
