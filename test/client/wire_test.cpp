// What the client sends, and when it waits.
#include <future>

#include "client/shop.hpp"

namespace {

using namespace std::literals;
using idem::test::fate;

using Wire = idem::test::shop;

TEST_F(Wire, RunAddsNoRoundTripToTheWorksTransaction) {
  const idem::test::pgbouncer pooler{idem::test::cluster::shared()};
  for (const idem::test::endpoint &server : {db.direct(), db.direct().via(pooler.port())}) {
    idem::test::proxy network{server};
    idem::client client{network.conninfo()};
    const int before = network.round_trips();
    client.run({.scope = "s", .key = std::to_string(server.port)}, charge());
    EXPECT_EQ(network.round_trips() - before, 3) << "BEGIN, the work and COMMIT";
  }
}

TEST_F(Wire, AReplayWaitsForOneRoundTripAndLeavesNoTransactionOpen) {
  idem::test::proxy network{db.direct()};
  idem::client client{network.conninfo()};
  client.run(order, charge());

  // Whatever follows the claim is held up until run has returned.
  std::promise<void> returned;
  network.on_commit([&] {
    EXPECT_EQ(returned.get_future().wait_for(30s), std::future_status::ready);
    return fate::pass;
  });
  const int before = network.round_trips();
  EXPECT_TRUE(client.run(order, charge()).replayed);
  returned.set_value();
  db.wait_for(
      "SELECT bool_and(state = 'idle') FROM pg_stat_activity WHERE datname = current_database()"
      " AND backend_type = 'client backend' AND pid <> pg_backend_pid()");
  EXPECT_EQ(network.round_trips() - before, 2);
  network.on_commit({});
}

TEST_F(Wire, RequestsAndResponsesAreNeverInStatementText) {
  db.exec("ALTER DATABASE " + db.name() + " SET log_statement = 'all';" + "ALTER DATABASE " +
          db.name() + " SET log_parameter_max_length = 0");
  const auto work = [](auto &tx) {
    tx.exec("SELECT 'this is logged'");
    return "wire secret";
  };
  idem::client{db.conninfo()}.run({.scope = "s", .key = "a", .request = "\"wire secret\""}, work);
  pqxx::connection own{db.conninfo()};
  idem::run(own, {.scope = "s", .key = "b", .request = "\"wire secret\""}, work);

  const std::string log = idem::test::cluster::shared().log();
  EXPECT_NE(log.find("this is logged"), std::string::npos);
  EXPECT_EQ(log.find("wire secret"), std::string::npos);
}

TEST_F(Wire, StatementsArePreparedOnlyOnADirectConnection) {
  const auto prepared = [](const idem::test::endpoint &to) {
    return idem::client{to.conninfo()}.transact([](pqxx::transaction_base &tx) {
      return tx.exec("SELECT count(*) FROM pg_prepared_statements")[0][0].as<int>();
    });
  };
  const idem::test::pgbouncer pooler{idem::test::cluster::shared()};
  EXPECT_GT(prepared(db.direct()), 0);
  EXPECT_EQ(prepared(db.direct().via(pooler.port())), 0);
}

TEST_F(Wire, StatementsThatTheWorkDeallocatesAreDoneWithout) {
  idem::client client{db.direct().conninfo()};
  client.run(order, charge_then("DEALLOCATE ALL", 9));
  EXPECT_EQ(charges(), 1);
}

TEST_F(Wire, WrappersArePreparedOnceAndSurviveDeallocation) {
  idem::client client{db.direct().conninfo(), {.pool_size = 1}};
  const auto once = [&](const std::string &key, const std::string &first = "SELECT") {
    return client.transact([&](pqxx::transaction_base &tx) {
      tx.exec(first);
      return idem::once(tx, "s", key);
    });
  };
  EXPECT_TRUE(once("a"));
  EXPECT_FALSE(once("a"));
  EXPECT_EQ(client.transact([](pqxx::transaction_base &tx) {
    return tx.exec("SELECT FROM pg_prepared_statements WHERE statement LIKE '%idem_once%'").size();
  }),
            1);
  EXPECT_TRUE(once("b", "DEALLOCATE ALL"));
  EXPECT_FALSE(once("b"));
}

TEST_F(Wire, WrappersOnTheCallersConnectionArePreparedWhileItAsks) {
  pqxx::connection own{db.direct().conninfo()};
  const auto once = [&](const std::string &key) {
    pqxx::nontransaction tx{own};
    return idem::once(tx, "s", key);
  };
  const auto prepared_runs = [&] {
    return pqxx::nontransaction{own}
        .exec(
            "SELECT coalesce(sum(generic_plans + custom_plans), 0) FROM pg_prepared_statements")[0]
                                                                                                [0]
        .as<int>();
  };
  {
    const idem::prepared_wrappers prepared{own};
    EXPECT_THROW(idem::prepared_wrappers{own}, pqxx::usage_error);
    EXPECT_TRUE(once("a"));
    EXPECT_FALSE(once("a"));
    EXPECT_EQ(prepared_runs(), 2);
  }
  EXPECT_FALSE(once("a"));
  EXPECT_EQ(prepared_runs(), 0) << "no statement is left behind";

  const idem::prepared_wrappers again{own};
  EXPECT_TRUE(once("b"));
  pqxx::nontransaction{own}.exec("DISCARD ALL");
  EXPECT_EQ(failure_of([&] { once("c"); }), "26000");
  EXPECT_TRUE(once("c"));
}

TEST_F(Wire, GivingUpPreparedWrappersLeavesAnOpenTransactionWhole) {
  pqxx::connection own{db.direct().conninfo()};
  pqxx::work tx{own};
  {
    const idem::prepared_wrappers prepared{own};
    EXPECT_TRUE(idem::once(tx, "s", "k"));
    tx.exec("DEALLOCATE ALL");
  }
  tx.commit();
  EXPECT_EQ(db.value("SELECT idem_once('s', 'k')"), "f");
}

TEST_F(Wire, ManyClientsShareFewBackendsBehindPgBouncer) {
  const idem::test::pgbouncer pooler{idem::test::cluster::shared(), 2};
  idem::client client{db.direct().via(pooler.port()).conninfo()};
  // Longer than PgBouncer's buffer, so that a batch reaches it in pieces.
  const std::string request = '"' + std::string(20'000, 'x') + '"';
  constexpr int key_count = 40;
  idem::test::in_parallel(8, [&](int /*thread*/) {
    for (int number = 0; number < key_count; ++number) {
      const std::string key = std::to_string(number);
      const idem::reply reply =
          client.run({.scope = "s", .key = key, .request = request, .wait = 1min},
                     [&](auto &tx) {
                       charge()(tx);
                       return std::to_string(number);
                     },
                     {.retry_deadline = 0s});
      EXPECT_EQ(reply.body, key);
    }
  });
  EXPECT_EQ(charges(), key_count);
}

}  // namespace
