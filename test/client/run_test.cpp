// What run promises on the pool, behind PgBouncer and on the caller's own connection alike.
#include <array>
#include <future>
#include <optional>
#include <stdexcept>
#include <tuple>

#include "client/shop.hpp"

namespace {

using namespace std::literals;

enum class run_route { pool, pgbouncer, own_connection };

class EveryRun : public idem::test::shop, public testing::WithParamInterface<run_route> {
 protected:
  EveryRun() {
    if (GetParam() == run_route::own_connection) {
      own.emplace(db.conninfo());
    } else if (GetParam() == run_route::pool) {
      client.emplace(db.conninfo());
    } else {
      static const idem::test::pgbouncer pooler{idem::test::cluster::shared()};
      client.emplace(db.direct().via(pooler.port()).conninfo());
    }
  }

  template <class Work>
  idem::reply run(const idem::request &asked, Work work,
                  const idem::transaction_options &options = {}) {
    return own ? idem::run(*own, asked, work, options) : client->run(asked, work, options);
  }

  std::optional<pqxx::connection> own;
  std::optional<idem::client> client;
};

std::string route_name(const testing::TestParamInfo<run_route> &test) {
  return std::array{"Pool", "PgBouncer", "OwnConnection"}.at(test.index);
}

INSTANTIATE_TEST_SUITE_P(, EveryRun,
                         testing::Values(run_route::pool, run_route::pgbouncer,
                                         run_route::own_connection),
                         route_name);

TEST_P(EveryRun, WorksOnceAndThenReplaysByteForByte) {
  const idem::reply first = run(order, charge());
  EXPECT_FALSE(first.replayed);
  const idem::reply again =
      run({.scope = order.scope, .key = order.key, .request = R"({ "cents":500.0 })"}, charge());
  EXPECT_TRUE(again.replayed);
  EXPECT_EQ(again.body, first.body);
  EXPECT_EQ(again.meta, std::nullopt);

  for (const std::string &body :
       {""s, "{ \"a\" :1 }"s, "\0\xff\\x00'"s, std::string(1 << 20, 'x')}) {
    const idem::request asked{.scope = "ż'\\", .key = std::to_string(body.size())};
    run(asked, [&](auto &) { return idem::response{.body = body, .meta = R"({"status": 201})"}; });
    const idem::reply stored = run(asked, charge());
    EXPECT_TRUE(stored.body == body);
    EXPECT_EQ(stored.meta, R"({"status": 201})");
  }

  run({.scope = "s", .key = "void"}, [](pqxx::transaction_base &) {});
  EXPECT_TRUE(run({.scope = "s", .key = "void"}, charge()).replayed);
  db.exec("SELECT idem_claim('s', 'sql'); SELECT idem_complete('s', 'sql', 42)");
  EXPECT_EQ(run({.scope = "s", .key = "sql"}, charge()).body, "42");
  EXPECT_EQ(calls, 1);
}

TEST_P(EveryRun, RefusesAKeyThatItCannotHaveWithoutTouchingIt) {
  run(order, charge());
  EXPECT_THROW(run({.scope = order.scope, .key = order.key, .request = "9"}, charge()),
               idem::mismatch);

  db.exec("SELECT idem_claim('s', 'held', lease => '3 days')");
  try {
    run({.scope = "s", .key = "held"}, charge());
    ADD_FAILURE();
  } catch (const idem::in_progress &held) {
    EXPECT_GT(held.retry_after, 71h);
    EXPECT_LE(held.retry_after, 72h);
  }

  db.exec("SELECT idem_claim('s', 'left', lease => '1 us')");
  EXPECT_THROW(run({.scope = "s", .key = "left"}, charge()), idem::resumed);
  EXPECT_TRUE(run(order, charge()).replayed);
  EXPECT_EQ(db.value("SELECT status, attempt FROM idem.requests WHERE key = 'left'"),
            "abandoned|1");
  EXPECT_EQ(calls, 1);
}

TEST_P(EveryRun, PassesOnTheTtlTheWaitAndTheIsolationLevel) {
  const auto level = [](auto &tx) {
    return std::string{tx.exec("SHOW transaction_isolation")[0][0].c_str()};
  };
  EXPECT_EQ(run({.scope = "s", .key = "a", .ttl = 90min}, level,
                {.isolation = idem::isolation::serializable})
                .body,
            "serializable");
  EXPECT_EQ(db.value("SELECT expires_at - updated_at FROM idem.requests"), "01:30:00");
  EXPECT_EQ(run({.scope = "s", .key = "b"}, level).body, "read committed");

  idem::test::session twin{db.direct()};
  twin.exec("BEGIN; SELECT idem_claim('s', 'c')");
  auto waiting =
      std::async([&] { return run({.scope = "s", .key = "c", .wait = 1min}, charge()); });
  db.wait_for_blocked_session();
  twin.exec("SELECT idem_complete('s', 'c', 'from the twin'::text); COMMIT");
  EXPECT_EQ(waiting.get().body, "from the twin");
}

TEST_P(EveryRun, BadInputIsRefusedBeforeTheWork) {
  const auto failure = [&](const idem::request &asked) {
    return failure_of([&] { run(asked, charge()); });
  };
  EXPECT_EQ(failure({.scope = "s"}), "22023");
  EXPECT_EQ(failure({.scope = "s", .key = std::string(3000, 'k')}), "54000");
  EXPECT_EQ(failure({.scope = "s", .key = "k\0two"s}), "22021");
  EXPECT_EQ(failure({.scope = "s", .key = "k", .request = "{"}), "22P02");
  EXPECT_EQ(failure({.scope = "s", .key = "k", .request = "1\0 2"s}), "22021");
  EXPECT_EQ(failure({.scope = "s", .key = "k", .ttl = -1s}), "22023");
  EXPECT_EQ(calls, 0);
  EXPECT_FALSE(run(order, charge()).replayed);
}

TEST_P(EveryRun, AnExceptionRollsBackAndPassesThrough) {
  const auto declined = [&](auto &tx) {
    charge()(tx);
    throw std::domain_error{"declined"};
  };
  EXPECT_THROW(run(order, declined), std::domain_error);
  EXPECT_THROW(run(order, charge_then("INSERT INTO charges TABLE charges", 2)),
               pqxx::unique_violation);
  EXPECT_THROW(run(order, [](auto &) { throw 7; }), int);
  EXPECT_EQ(calls, 2);
  expect_no_trace();
  EXPECT_FALSE(run(order, charge()).replayed);
}

TEST_P(EveryRun, AFailedCompletionOrCommitCommitsNothing) {
  const auto bad_meta = [&](auto &tx) { return idem::response{.body = charge()(tx), .meta = "{"}; };
  EXPECT_THROW(run(order, bad_meta), pqxx::data_exception);
  expect_no_trace();

  const auto too_long = [&](auto &tx) { return charge()(tx) + std::string(16 << 20, 'x'); };
  EXPECT_EQ(failure_of([&] { run(order, too_long); }), "54000");
  expect_no_trace();

  const std::string release = "SELECT idem_release('shop', 'order-1')";
  EXPECT_THROW(run(order, charge_then(release, 9)), idem::claim_not_held);
  expect_no_trace();

  db.exec("CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)");
  EXPECT_THROW(run(order, charge_then("INSERT INTO late VALUES (1), (1)", 9)),
               pqxx::unique_violation);
  expect_no_trace();
}

TEST_P(EveryRun, WorkCannotSlipOutOfItsTransaction) {
  const auto after = [&](auto misstep) {
    return [&, misstep](pqxx::transaction_base &tx) {
      charge()(tx);
      try {
        misstep(tx);
      } catch (const std::exception &) {
        // Swallowed, as careless work does.
      }
      try {
        std::ignore = idem::once(tx, order.scope, "after the misstep");
      } catch (const std::exception &) {
        return "looks fine";
      }
      return "looks fine too";
    };
  };
  EXPECT_EQ(failure_of([&] { run(order, after([](auto &tx) { tx.exec("SELECT 1 / 0"); })); }),
            "25P02");
  EXPECT_THROW(run(order, after([](auto &tx) { tx.commit(); })), pqxx::usage_error);
  EXPECT_THROW(run(order, after([](auto &tx) { tx.abort(); })), pqxx::usage_error);
  EXPECT_THROW(run(order, charge_then("ROLLBACK; BEGIN; INSERT INTO charges DEFAULT VALUES", 9)),
               idem::claim_not_held);
  EXPECT_ANY_THROW(run(order, charge_then("ROLLBACK", 9)));
  expect_no_trace();
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.requests"), 0);
}

TEST_P(EveryRun, NoResponseIsStoredOutsideTheClaimsTransaction) {
  for (const char *ending : {"ROLLBACK AND CHAIN", "COMMIT", "COMMIT AND CHAIN"}) {
    EXPECT_ANY_THROW(run({.scope = "s", .key = ending}, [&](auto &tx) {
      tx.exec(ending);
      return std::string{"done"};
    })) << ending;
  }
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.requests WHERE status = 'finished'"), 0);
}

TEST_P(EveryRun, WorkCanRecoverInASubtransaction) {
  run(order, [&](pqxx::dbtransaction &tx) {
    try {
      pqxx::subtransaction attempt{tx};
      charge()(attempt);
      attempt.exec("SELECT 1 / 0");
    } catch (const pqxx::data_exception &) {
      return charge()(tx);
    }
    return ""s;
  });
  EXPECT_EQ(db.value("TABLE charges"), "2");
}

TEST_P(EveryRun, RetriesASerialisationFailure) {
  EXPECT_EQ(run(order, charge_then(raising("40001"), 2)).body, "3");
  EXPECT_EQ(charges(), 1);
}

TEST_P(EveryRun, RetriesADeadlock) {
  EXPECT_EQ(run(order, charge_then(raising("40P01"))).body, "2");
  EXPECT_EQ(charges(), 1);
}

TEST_P(EveryRun, RetriesASerialisationFailureAtCommit) {
  db.exec(R"(
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE SQLSTATE '40001'; END $$;
    CREATE CONSTRAINT TRIGGER fail AFTER INSERT ON charges INITIALLY DEFERRED
      FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION fail())");
  EXPECT_EQ(run(order, charge()).body, "2");
  EXPECT_EQ(charges(), 1);
}

TEST_P(EveryRun, ThrowsTheLastFailureAtTheDeadline) {
  const auto always = charge_then(raising("40001"), 1'000'000);
  EXPECT_THROW(run(order, always, {.retry_deadline = 0s}), pqxx::serialization_failure);
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(failure_of([&] { run(order, always, {.retry_deadline = 100ms}); }), "40001");
  EXPECT_GT(calls, 2);
  EXPECT_LT(calls, 40) << "the attempts did not back off";
  expect_no_trace();
}

}  // namespace
