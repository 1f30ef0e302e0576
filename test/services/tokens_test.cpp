// Tokens and barriers: their wrappers, crowds racing for one key, and crashes.
#include <gmock/gmock.h>

#include <atomic>
#include <barrier>
#include <idem/idem.hpp>

#include "support/support.hpp"

namespace {

using namespace std::literals;
using idem::barrier_op;
using idem::barrier_outcome;
using idem::token_outcome;

class Tokens : public testing::Test {
 protected:
  std::string issue(const idem::token_options &options) {
    return client.transact([&](auto &tx) { return idem::token_issue(tx, "form", options); });
  }

  token_outcome spend(const std::string &token) {
    return client.transact(
        [&](auto &tx) { return idem::try_token_consume(tx, "form", token, "ann"); });
  }

  idem::test::database db;
  idem::client client{db.conninfo(), {.pool_size = 32}};
};

TEST_F(Tokens, AreSpentOnceAndGarbageIsUnknown) {
  const std::string token = issue({.subject = "ann"});
  for (const std::string &garbage : {""s, "\xff\xfe"s, token + '\0', std::string(100'000, 'x')}) {
    EXPECT_EQ(spend(garbage), token_outcome::unknown);
  }
  const auto consume = [&](auto &tx) { idem::token_consume(tx, "form", token, "ann"); };
  client.transact(consume);
  EXPECT_THROW(client.transact(consume), idem::failed_outcome);
  EXPECT_EQ(to_string(spend(token)), "used");
}

TEST_F(Tokens, SiblingsReplayOneResponse) {
  const auto submit = [&](const std::string &response) {
    const std::string token = issue({.subject = "ann", .intent = "cart 42"});
    const std::string key =
        client.transact([&](auto &tx) { return idem::token_key(tx, "form", token, "ann"); });
    return client.run({.scope = "ann/orders", .key = key}, [&](auto &) { return response; }).body;
  };
  EXPECT_EQ(submit("first"), "first");
  EXPECT_EQ(submit("second"), "first");
}

TEST_F(Tokens, ACrowdHasOneWinnerAtATimeUntilOneCommits) {
  constexpr int rollbacks = 5;
  for (const auto &intent : {std::optional<std::string>{}, std::optional{"cart"s}}) {
    const std::string shared = issue({.subject = "ann"});
    std::atomic<int> inside = 0;
    std::atomic<int> winners = 0;
    std::atomic<int> losers = 0;
    idem::test::in_parallel(32, [&](int) {
      const std::string token = intent ? issue({.subject = "ann", .intent = intent}) : shared;
      try {
        client.transact([&](auto &tx) {
          if (idem::try_token_consume(tx, "form", token, "ann") == token_outcome::used) {
            ++losers;
            return;
          }
          EXPECT_EQ(++inside, 1);
          tx.exec("SELECT pg_sleep(0.005)");
          --inside;
          if (++winners <= rollbacks) {
            throw std::domain_error{"changed my mind"};
          }
        });
      } catch (const std::domain_error &) {
      }
    });
    EXPECT_EQ(winners, rollbacks + 1);
    EXPECT_EQ(losers, 32 - winners);
  }
}

TEST(Barriers, RacingOpsLeaveEveryBranchConsistent) {
  idem::test::database db;
  db.exec("CREATE TABLE ran (id serial, gid int, op int)");
  const auto branches = idem::test::setting("IDEM_TEST_BRANCHES", 60);
  idem::client client{db.conninfo(), {.pool_size = 9}};
  // Each op, at each isolation level, in step with the others.
  std::barrier start{9};
  idem::test::in_parallel(9, [&](int thread) {
    const barrier_op op =
        std::array{barrier_op::try_, barrier_op::confirm, barrier_op::cancel}.at(thread % 3);
    const auto level = static_cast<idem::isolation>(1 + thread / 3);
    for (int gid = 0; gid < branches; ++gid) {
      start.arrive_and_wait();
      try {
        client.transact(
            [&](pqxx::transaction_base &tx) {
              if (idem::barrier(tx, std::to_string(gid), "b", op) == barrier_outcome::run) {
                tx.exec("INSERT INTO ran (gid, op) VALUES (" + std::to_string(gid) + ", " +
                        std::to_string(thread % 3) + ")");
              }
            },
            {.isolation = level});
      } catch (const idem::already_decided &) {
        EXPECT_NE(op, barrier_op::try_);
      }
    }
  });
  // A cancel always comes, so a branch ran nothing, or its try and one decision.
  EXPECT_THAT(
      db.rows("SELECT DISTINCT array_agg(op ORDER BY id) FROM ran GROUP BY gid"),
      testing::AllOf(testing::Not(testing::IsEmpty()), testing::IsSubsetOf({"{0,1}", "{0,2}"})));
}

TEST(Durability, AnAnswerThatConfirmsAnAsynchronousCommitSurvivesACrash) {
  idem::test::cluster server{{"fsync=off", "wal_writer_delay=10s", "wal_writer_flush_after=1GB"}};
  idem::test::database db{server};
  const std::string token = db.value("SELECT idem_token_issue('form')");
  // A statement, and the same or another that only reads what the first did.
  const std::vector<std::array<std::string, 3>> cases{
      {"idem_token_consume('form', '" + token + "')",
       "idem_token_consume('form', '" + token + "', or_fail => false)", "used"},
      {"idem_barrier('a', 'b', 'try')", "idem_barrier('a', 'b', 'try')", "duplicate"},
      {"idem_barrier('a', 'b', 'confirm')", "idem_barrier('a', 'b', 'confirm')", "duplicate"},
      {"idem_barrier('c', 'd', 'cancel')", "idem_barrier('c', 'd', 'try')", "skip"},
      {"idem_lock_acquire('l', 'ann', '1 day')", "idem_lock_acquire('l', 'ann')", ""}};
  for (const auto &[write, confirm, expected] : cases) {
    db.exec("SET synchronous_commit = off");
    const std::string written = db.value("SELECT " + write);
    db.exec("SET synchronous_commit = on");
    const std::string answer = expected.empty() ? written : expected;
    ASSERT_EQ(db.value("SELECT " + confirm), answer);
    server.crash();
    server.start();
    db.reconnect();
    EXPECT_EQ(db.value("SELECT " + confirm), answer) << confirm;
  }
}

}  // namespace
