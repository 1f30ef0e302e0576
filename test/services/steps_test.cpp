#include <gmock/gmock.h>

#include <idem/idem.hpp>
#include <set>

#include "support/support.hpp"

namespace {

using namespace std::literals;
using idem::test::fate;
using testing::ElementsAre;

struct outage : std::exception {};

class Steps : public testing::Test {
 protected:
  Steps() { db.exec("CREATE TABLE done (id serial, what text)"); }

  /// Writes, calls out and writes again. `during_call` can do it harm.
  std::string pay(idem::steps &steps) {
    const std::string first = steps.transact("reserve", [&](pqxx::transaction_base &tx) {
      tx.exec("INSERT INTO done (what) VALUES ('reserve')");
      return awkward;
    });
    const std::string second = steps.call("charge", [&](const std::string &key) {
      keys.push_back(key);
      if (const auto harm = std::exchange(during_call, {})) {
        harm();
      }
      return "charged";
    });
    steps.transact("settle",
                   [](auto &tx) { tx.exec("INSERT INTO done (what) VALUES ('settle')"); });
    return first + second + steps.input();
  }

  idem::reply run(idem::client &on) {
    return on.run_steps(asked, [&](idem::steps &steps) { return pay(steps); }, {.input = awkward});
  }

  std::optional<idem::reply> sweep() {
    return client.finish_abandoned("s", asked.key, [&](idem::steps &steps) { return pay(steps); });
  }

  void end_lease() { db.exec("UPDATE idem.record SET lease_until = now() WHERE status = 'o'"); }

  void expect_done_once(const idem::reply &reply) {
    EXPECT_EQ(reply.body, awkward + "charged" + awkward);
    EXPECT_THAT(db.rows("SELECT what FROM done ORDER BY id"), ElementsAre("reserve", "settle"));
    EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), 1);
  }

  idem::test::database db;
  idem::client client{db.conninfo()};
  idem::request asked{.scope = "s", .key = "k", .request = R"({"cents": 5})"};
  const std::string awkward = "\0\xff\\\"'\n"s;
  std::vector<std::string> keys;
  std::function<void()> during_call;
};

TEST_F(Steps, RunOnceAndReplay) {
  during_call = [&] { EXPECT_THROW(run(client), idem::in_progress); };
  EXPECT_FALSE(run(client).replayed);
  const idem::reply again = run(client);
  EXPECT_TRUE(again.replayed);
  expect_done_once(again);
  asked.request = "6";
  EXPECT_THROW(run(client), idem::mismatch);
}

TEST_F(Steps, AnExceptionPassesThroughAndTheRetryGoesOnAtOnce) {
  during_call = [] { throw outage{}; };
  EXPECT_THROW(run(client), outage);
  EXPECT_THROW(client.run(asked, [](auto &) {}), idem::resumed);
  expect_done_once(run(client));
  EXPECT_EQ(keys.size(), 2);
}

TEST_F(Steps, AKeyIsFreeUntilAStepMayHaveHadAnEffect) {
  const auto fail = [](auto &) { throw outage{}; };
  EXPECT_THROW(client.run_steps(asked, [&](auto &steps) { steps.transact("a", fail); }), outage);
  asked.request = "1";
  EXPECT_THROW(client.run_steps(asked, [&](auto &steps) { steps.call("a", fail); }), outage);
  EXPECT_THROW(client.run_steps({.scope = "s", .key = "k", .request = "2"}, fail), idem::mismatch);
  client.run_steps(asked, [](idem::steps &steps) { EXPECT_TRUE(steps.is_resumed()); });
}

TEST_F(Steps, AStepThatEndsItsTransactionIsNotRecorded) {
  for (const char *ending :
       {"ROLLBACK", "ROLLBACK AND CHAIN", "ROLLBACK; BEGIN", "COMMIT", "COMMIT AND CHAIN"}) {
    SCOPED_TRACE(asked.key = ending);
    db.exec("TRUNCATE done");
    keys.clear();
    const auto end_it = [&](idem::steps &steps) {
      steps.transact("before", [](auto &) {});
      steps.transact("reserve", [&](auto &tx) { tx.exec(ending); });
      ADD_FAILURE();
    };
    EXPECT_THROW(client.run_steps(asked, end_it, {.input = awkward}), pqxx::usage_error);
    EXPECT_EQ(db.value("SELECT step FROM idem.abandoned"), "before");
    expect_done_once(run(client));
  }
}

TEST_F(Steps, AStepCanSetUpItsTransactionAndRecoverInASubtransaction) {
  client.run_steps(asked, [](idem::steps &steps) {
    steps.transact("a", [](pqxx::dbtransaction &tx) {
      tx.exec("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE");
      EXPECT_THROW(pqxx::subtransaction{tx}.exec("SELECT 1 / 0"), pqxx::data_exception);
      tx.exec("INSERT INTO done (what) VALUES ('kept')");
    });
  });
  EXPECT_EQ(db.value("SELECT what FROM done"), "kept");
}

TEST_F(Steps, KeysArePinnedAndDifferByScopeKeyRequestAndStep) {
  const auto two_calls = [&](idem::steps &steps) {
    for (const char *name : {"a", "b"}) {
      steps.call(name, [&](const std::string &key) { keys.push_back(key); });
    }
  };
  client.run_steps({.scope = "ab", .key = "c"}, two_calls);
  client.run_steps({.scope = "a", .key = "bc"}, two_calls);
  db.exec("SELECT idem_forget('ab', 'c')");
  client.run_steps({.scope = "ab", .key = "c", .request = "1"}, two_calls);
  EXPECT_EQ(std::set(keys.begin(), keys.end()).size(), 6);
  EXPECT_EQ(keys.front(), "47c1ac83-28c1-4762-b77b-15bf6aa2a026");
}

TEST_F(Steps, EveryCommitCanBeLostOrUnanswered) {
  idem::test::proxy network{db.at()};
  // The claim, three steps and the completion.
  for (int victim = 0; victim < 5; ++victim) {
    for (const fate harm : {fate::cut_before, fate::cut_after}) {
      SCOPED_TRACE(asked.key = std::to_string(victim) + (harm == fate::cut_after ? "a" : "b"));
      db.exec("TRUNCATE done");
      keys.clear();
      idem::client remote{network.conninfo()};
      network.on_commit([=, seen = 0]() mutable { return seen++ == victim ? harm : fate::pass; });
      if (victim == 0 && harm == fate::cut_after) {
        EXPECT_THROW(run(remote), idem::in_progress);
        end_lease();
      }
      expect_done_once(run(remote));
      EXPECT_EQ(keys.size(), 1);
    }
  }
}

TEST_F(Steps, WorkThatSwallowsALostReplyCannotRepeatAStep) {
  idem::test::proxy network{db.at()};
  idem::client remote{network.conninfo()};
  network.on_commit([seen = 0]() mutable { return seen++ == 1 ? fate::cut_after : fate::pass; });
  expect_done_once(remote.run_steps(asked,
                                    [&](idem::steps &steps) {
                                      try {
                                        return pay(steps);
                                      } catch (const pqxx::in_doubt_error &) {
                                        return pay(steps);
                                      }
                                    },
                                    {.input = awkward}));
}

TEST_F(Steps, TheLeaseIsRenewedWhileThePoolIsFull) {
  idem::client narrow{db.conninfo(), {.pool_size = 1}};
  asked.lease = 2s;
  narrow.run_steps(asked,
                   [&](idem::steps &steps) {
                     steps.transact("slow", [&](auto &tx) {
                       tx.exec("TABLE done");
                       const std::string before = db.value("SELECT lease_until FROM idem.requests");
                       db.wait_for("SELECT lease_until > $1 FROM idem.requests", {before});
                     });
                   },
                   {.isolation = idem::isolation::serializable});
  EXPECT_EQ(db.value("SELECT status, attempt FROM idem.requests"), "finished|1");
}

TEST_F(Steps, AHolderThatWasTakenOverChangesNothing) {
  during_call = [&] {
    end_lease();
    EXPECT_FALSE(run(client).replayed);
  };
  EXPECT_THROW(run(client), idem::claim_not_held);
  expect_done_once(run(client));
}

TEST_F(Steps, ASweeperFinishesWhatWasAbandoned) {
  EXPECT_FALSE(sweep());
  during_call = [&] {
    EXPECT_FALSE(sweep());
    throw outage{};
  };
  EXPECT_THROW(run(client), outage);
  const auto listed = client.transact([](auto &tx) { return idem::abandoned_requests(tx); });
  EXPECT_THAT(listed, ElementsAre(testing::FieldsAre("s", "k", "reserve")));

  idem::client app{db.direct().as(db.make_role("app")).conninfo()};
  EXPECT_THROW(app.finish_abandoned("s", "k", [](auto &) {}), pqxx::insufficient_privilege);
  expect_done_once(sweep().value());
  EXPECT_TRUE(sweep().value().replayed);
  expect_done_once(run(client));
}

TEST_F(Steps, AScopePrefixIsPlainTextAndAppliesBeforeTheLimit) {
  for (const char *scope : {"ab/mail", "x/a_/", "a_/pay"}) {
    asked.scope = scope;
    during_call = [] { throw outage{}; };
    EXPECT_THROW(run(client), outage);
  }
  const auto list = [&](auto... filter) {
    return client.transact([&](auto &tx) { return idem::abandoned_requests(tx, filter...); });
  };
  EXPECT_THAT(list("a_/", 1), ElementsAre(testing::FieldsAre("a_/pay", "k", "reserve")));
  EXPECT_EQ(list("a").size(), 2);
  EXPECT_EQ(list("%").size(), 0);
  EXPECT_EQ(list(2).size(), 2);
}

TEST_F(Steps, ClaimsOfOtherCodeAreLeftAlone) {
  db.exec("SELECT idem_claim('s', 'k', $1)", {asked.request});
  end_lease();
  EXPECT_FALSE(sweep());
  db.exec(R"(SELECT idem_checkpoint('s', 'k', 'mine', '{"steps": 3}', 1))");
  end_lease();
  EXPECT_FALSE(sweep());
  EXPECT_THROW(run(client), idem::resumed);
  EXPECT_TRUE(client.transact([](auto &tx) { return idem::abandoned_requests(tx); }).empty());
  EXPECT_EQ(db.value("SELECT attempt, step FROM idem.abandoned"), "1|mine");
}

TEST_F(Steps, AByteOutsideAsciiCountsAsFourTowardsTheLimit) {
  const auto store = [&](std::size_t size) {
    asked.key = std::to_string(size);
    client.run_steps(asked, [&](idem::steps &steps) {
      steps.transact("a", [&](auto &) { return std::string(size, '\xe9'); });
    });
  };
  constexpr std::size_t quarter = std::size_t{4} << 20U;
  EXPECT_NO_THROW(store(quarter - 1024));
  EXPECT_THAT([&] { store(quarter); },
              testing::Throws<pqxx::sql_error>(testing::ResultOf(idem::sqlstate, "54000")));
}

TEST_F(Steps, MisuseIsRefusedBeforeTheStepRuns) {
  const auto never = [](auto &) { ADD_FAILURE(); };
  client.run_steps(asked, [&](idem::steps &steps) {
    steps.call("a", [&](auto &) { EXPECT_THROW(steps.transact("b", never), std::logic_error); });
    EXPECT_THROW(steps.call("a", never), std::logic_error);
    EXPECT_THROW(steps.call("", never), std::invalid_argument);
    EXPECT_THROW(steps.call(std::string(1025, 'n'), never), std::invalid_argument);
  });
}

}  // namespace
