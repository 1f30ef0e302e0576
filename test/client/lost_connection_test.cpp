// What run and transact do when the connection goes, at each point of a call.
#include <future>
#include <optional>

#include "client/shop.hpp"

namespace {

using namespace std::literals;
using idem::test::fate;

class LostConnection : public idem::test::shop {
 protected:
  /// The server gets the next COMMIT, and is then out of reach.
  void vanish_after_commit() {
    network.on_commit([this] {
      network.refuse();
      return fate::cut_after;
    });
  }

  /// Work that swallows the loss of its connection and goes on.
  auto heedless_charge() {
    return [this](pqxx::transaction_base &tx) {
      for (int statement = 0; statement < 3 && calls == 0; ++statement) {
        try {
          tx.exec(statement == 0 ? kill_own_backend : "INSERT INTO charges DEFAULT VALUES");
        } catch (const pqxx::failure &) {
          continue;
        }
      }
      return charge()(tx);
    };
  }

  idem::test::proxy network{db.at()};
  idem::client client{network.conninfo()};
};

TEST_F(LostConnection, WhileIdleIsReplaced) {
  network.cut();
  EXPECT_FALSE(client.run(order, charge()).replayed);
  EXPECT_TRUE(client.run(order, charge()).replayed);
  network.cut();
  EXPECT_TRUE(client.run(order, charge()).replayed);
  EXPECT_EQ(calls, 1);
}

TEST_F(LostConnection, DuringTheWorkRunsItAgain) {
  EXPECT_EQ(client.run(order, charge_then(kill_own_backend)).body, "2");
  EXPECT_EQ(charges(), 1);
}

// On a Unix socket the next write fails, where TCP would only fail the read after it.
TEST_F(LostConnection, NoticedByAWriteIsRetriedToo) {
  idem::client local{db.direct().conninfo()};
  const auto killed_twice = [&](pqxx::transaction_base &tx) {
    const int attempt = ++calls;
    if (attempt == 1) {
      db.kill_other_sessions();
    }
    tx.exec("INSERT INTO charges DEFAULT VALUES");
    if (attempt == 2) {
      db.kill_other_sessions();
    }
  };
  db.kill_other_sessions();
  local.run(order, killed_twice);
  EXPECT_EQ(calls, 3);
  EXPECT_EQ(charges(), 1);

  calls = 0;
  pqxx::connection own{db.direct().conninfo()};
  EXPECT_THROW(idem::run(own, {.scope = "s", .key = "k"}, killed_twice), pqxx::broken_connection);
}

TEST_F(LostConnection, SwallowedByTheWorkNeverLetsItRunOutsideTheTransaction) {
  client.run(order, heedless_charge());
  EXPECT_EQ(charges(), 1);
}

TEST_F(LostConnection, BeforeCommitRunsTheWorkAgain) {
  network.on_next_commit(fate::cut_before);
  const idem::reply reply = client.run(order, charge());
  EXPECT_FALSE(reply.replayed);
  EXPECT_EQ(reply.body, "2");
  EXPECT_EQ(db.value("TABLE charges"), "2");
}

TEST_F(LostConnection, AfterCommitIsSettledWithTheStoredResponse) {
  network.on_next_commit(fate::cut_after);
  const idem::reply reply = client.run(order, charge());
  EXPECT_TRUE(reply.replayed);
  EXPECT_EQ(reply.body, "1");
  EXPECT_EQ(calls, 1);
  EXPECT_EQ(charges(), 1);
}

TEST_F(LostConnection, WithCommitStillOnItsWayWaitsForIt) {
  // The second COMMIT ends the claim that found the key still held.
  network.on_commit([this, commits = 0]() mutable {
    if (++commits == 2) {
      network.release_commits();
    }
    return commits == 1 ? fate::cut_and_hold : fate::pass;
  });
  EXPECT_EQ(client.run(order, charge()).body, "1");
  EXPECT_EQ(calls, 1);
}

TEST_F(LostConnection, UnsettledAtTheDeadlineIsInDoubtUntilTheNextCall) {
  vanish_after_commit();
  EXPECT_THROW(client.run(order, charge(), {.retry_deadline = 20ms}), pqxx::in_doubt_error);
  network.on_commit({});
  network.refuse(false);
  EXPECT_TRUE(client.run(order, charge()).replayed);
  EXPECT_EQ(charges(), 1);
}

TEST_F(LostConnection, AfterCommitOfAKeyThatHasSinceExpiredIsInDoubt) {
  network.on_next_commit(fate::cut_after);
  EXPECT_THROW(client.run({.scope = "s", .key = "k", .ttl = 1us}, charge()), pqxx::in_doubt_error);
  EXPECT_EQ(charges(), 1);
}

TEST_F(LostConnection, ToAServerThatStaysAwayThrowsAtTheDeadline) {
  network.refuse();
  network.cut();
  EXPECT_THROW(client.run(order, charge(), {.retry_deadline = 20ms}), pqxx::broken_connection);
  EXPECT_EQ(calls, 0);
}

TEST_F(LostConnection, OfAnotherDatabaseIsTheWorksOwnFailure) {
  const auto elsewhere = [&](auto &tx) {
    charge()(tx);
    throw pqxx::broken_connection{"another database"};
  };
  EXPECT_THROW(client.run(order, elsewhere), pqxx::broken_connection);
  EXPECT_EQ(calls, 1);
}

TEST_F(LostConnection, InAPlainTransactionIsRetriedOnlyIfThatIsSafe) {
  EXPECT_EQ(client.transact(charge_then(kill_own_backend)), "2");

  network.on_next_commit(fate::cut_after);
  EXPECT_THROW(client.transact(charge()), pqxx::in_doubt_error);
  EXPECT_EQ(charges(), 2);

  network.on_next_commit(fate::cut_before);
  EXPECT_EQ(client.transact(charge(), {.idempotent = true}), "5");
  EXPECT_EQ(charges(), 3);
}

TEST_F(LostConnection, OfTheCallersOwnIsReportedAndSettledOnAnother) {
  {
    pqxx::connection own{network.conninfo()};
    EXPECT_THROW(idem::run(own, order, heedless_charge()), pqxx::broken_connection);
    EXPECT_EQ(charges(), 0);
  }
  const idem::request next{.scope = "s", .key = "k"};
  pqxx::connection own{network.conninfo()};
  network.on_next_commit(fate::cut_after);
  EXPECT_THROW(idem::run(own, next, charge()), pqxx::in_doubt_error);
  EXPECT_TRUE(client.run(next, charge()).replayed);
  EXPECT_EQ(charges(), 1);
}

TEST_F(LostConnection, ByAClientKilledAroundCommitLeavesOneEffectAndOneResponse) {
  for (const fate moment : {fate::cut_before, fate::cut_after}) {
    const idem::request asked{.scope = "s", .key = idem::test::unique_name("k"), .wait = 1min};
    std::promise<pid_t> victim;
    network.on_commit([&] {
      kill(victim.get_future().get(), SIGKILL);
      return moment;
    });
    idem::test::process doomed{[&] { idem::client{network.conninfo()}.run(asked, charge()); }};
    victim.set_value(doomed.pid());
    ASSERT_EQ(doomed.wait(), 128 + SIGKILL) << doomed.errors();
    network.on_commit({});

    const idem::reply retry = client.run(asked, charge());
    EXPECT_EQ(retry.replayed, moment == fate::cut_after);
    EXPECT_EQ(db.rows("DELETE FROM charges RETURNING id"), idem::test::lines{retry.body});
  }
}

TEST_F(LostConnection, ToAServerThatCrashesIsRetriedUntilItIsBack) {
  idem::test::cluster server{{"fsync=off"}};
  idem::test::database there{server};
  idem::client patient{there.conninfo()};
  patient.run(order, [](auto &) { return "first"; });
  server.crash();
  auto retried = std::async([&] { return patient.run(order, [](auto &) { return "second"; }); });
  server.start();
  EXPECT_EQ(retried.get().body, "first");
}

}  // namespace
