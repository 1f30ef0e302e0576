// Each test has a sound history, and seeds violations in it one at a time.
#include "torture/checker.hpp"

#include <gmock/gmock.h>

#include <functional>

namespace idem::test::torture {
namespace {

class Checker : public testing::Test {
 protected:
  Checker() {
    for (std::int64_t account = 0; account < account_count; ++account) {
      sound.state.balances[account] = opening_balance;
    }
  }

  /// Adds a transaction that begins after the others have ended, and commits.
  static transaction &commit(history &to, const call &made) {
    const tick id = 10 * (std::ssize(to.transactions) + 1);
    to.state.journal.insert(id);
    return to.transactions.emplace_back(transaction{.id = id,
                                                    .began = id,
                                                    .ended = id + 1,
                                                    .end = ending::acknowledged,
                                                    .calls = {made},
                                                    .journaled = true});
  }

  static std::vector<std::string_view> violations_in(const history &recorded) {
    verdict found;
    check(recorded, found);
    std::vector<std::string_view> kinds;
    for (const auto &[kind, cases] : found.violations) {
      kinds.push_back(name_of(kind));
    }
    return kinds;
  }

  void expect_caught(violation kind, const std::function<void(history &)> &seed) {
    EXPECT_THAT(violations_in(sound), testing::IsEmpty());
    history faulty = sound;
    seed(faulty);
    EXPECT_THAT(violations_in(faulty), testing::Contains(name_of(kind))) << "seed " << ++seeds;
  }

  void expect_caught(violation kind, const call &next) {
    expect_caught(kind, [&](history &faulty) { commit(faulty, next); });
  }

  /// As if the first transaction's reply had been lost, and then its commit.
  static void lose_first(history &faulty) {
    faulty.transactions.front().end = ending::in_doubt;
    faulty.state.journal.erase(faulty.transactions.front().id);
  }

  history sound;
  int seeds = 0;
};

TEST_F(Checker, JudgesRequests) {
  commit(sound, {"request", 1, 0, 0, "claimed", 10});
  commit(sound, {"request", 1, 0, 0, "replay", 10});
  commit(sound, {"request", 1, 1, 0, "mismatch"});
  expect_caught(violation::double_effect, {"request", 1, 0, 0, "claimed", 40});
  expect_caught(violation::unequal_replay, {"look_up", 1, 0, 0, "replay", 11});
  expect_caught(violation::acknowledged_but_lost, lose_first);
  expect_caught(violation::wrong_answer, {"request", 1, 0, 0, "in_progress"});
  expect_caught(violation::wrong_answer, {"request", 1, 0, 0, "mismatch"});
  expect_caught(violation::wrong_answer, {"request", 1, 1, 0, "replay", 10});
  expect_caught(violation::wrong_answer, {"request", 2, 0, 0, "resumed"});
}

TEST_F(Checker, JudgesMessagesAndTokens) {
  commit(sound, {"once", 1, 0, 0, "true"});
  commit(sound, {"consume_token", 1, 0, 0, "consumed"});
  commit(sound, {"once_briefly", 1, 0, 0, "true", 0, 5});
  commit(sound, {"once_briefly", 1, 0, 0, "true", 30'000, 30'005});
  expect_caught(violation::double_effect, {"once_each", 1, 0, 0, "true"});
  expect_caught(violation::double_effect, {"consume_token", 1, 0, 0, "consumed"});
  expect_caught(violation::double_effect, {"once_briefly", 1, 0, 0, "true", 40'000, 40'005});
  expect_caught(violation::wrong_answer, {"once_briefly", 1, 0, 0, "false", 60'000, 60'005});
  expect_caught(violation::acknowledged_but_lost, {"once", 2, 0, 0, "false"});
}

TEST_F(Checker, JudgesSteps) {
  commit(sound, {"claim_steps", 1, 0, 0, "claimed", 1});
  commit(sound, {"do_step", 1, 1, 1, "done"});
  commit(sound, {"take_over", 1, 0, 0, "resumed", 2, 1});
  commit(sound, {"do_step", 1, 1, 2, "not_held"});
  expect_caught(violation::double_effect, {"do_step", 1, 2, 1, "done"});
  expect_caught(violation::double_effect, {"claim_steps", 1, 0, 0, "resumed", 2, 1});
  expect_caught(violation::wrong_answer, {"do_step", 1, 1, 2, "done"});
  expect_caught(violation::wrong_answer, {"do_step", 1, 2, 3, "done"});
  expect_caught(violation::wrong_answer, {"do_step", 1, 2, 2, "not_held"});
  expect_caught(violation::wrong_answer, {"claim_steps", 1, 0, 0, "claimed", 3, 0});
}

TEST_F(Checker, JudgesBarriers) {
  commit(sound, {"barrier", 1, forward, 0, "run"});
  commit(sound, {"barrier", 1, confirm, 0, "run"});
  commit(sound, {"barrier", 1, undo, 0, "refused"});
  commit(sound, {"barrier", 2, undo, 0, "skip"});
  expect_caught(violation::double_effect, {"barrier", 1, undo, 0, "run"});
  expect_caught(violation::wrong_answer, {"barrier", 2, forward, 0, "run"});
  expect_caught(violation::wrong_answer, {"barrier", 3, undo, 0, "run"});
  expect_caught(violation::wrong_answer, {"barrier", 1, confirm, 0, "refused"});
  expect_caught(violation::acknowledged_but_lost, {"barrier", 3, forward, 0, "duplicate"});
}

TEST_F(Checker, JudgesLocks) {
  commit(sound, {"acquire", 1, 0, 0, "acquired", 100});
  commit(sound, {"acquire", 1, 0, 0, "acquired", 200});
  commit(sound, {"write_fenced", 1, 200, 0, "held", 1});
  expect_caught(violation::fence_out_of_order, {"acquire", 1, 0, 0, "acquired", 150});
  expect_caught(violation::fence_out_of_order, {"acquire", 1, 0, 0, "acquired", 200});
  expect_caught(violation::fence_out_of_order, {"write_fenced", 1, 100, 0, "held", 2});
  expect_caught(violation::double_effect, {"write_fenced", 1, 200, 0, "held", 1});
}

TEST_F(Checker, JudgesRowsAndMoney) {
  commit(sound, {"transfer", 4, 0, 1, "applied"});
  sound.state.balances[0] -= amount_of(4);
  sound.state.balances[1] += amount_of(4);
  commit(sound, {"edit", 1, 0, 0, "applied", 1, 0});
  sound.state.edits_by_document[1] = 1;
  commit(sound, {"place_order", 1, 0, 0, "applied"});
  commit(sound, {"move_order", 1, paid, 0, "applied"});
  sound.state.deliveries = {order_event(1, paid)};
  expect_caught(violation::money_not_conserved,
                [](history &faulty) { ++faulty.state.balances[9]; });
  expect_caught(violation::money_not_conserved, lose_first);
  expect_caught(violation::double_effect, {"edit", 1, 0, 0, "applied", 1, 0});
  expect_caught(violation::wrong_answer, {"edit", 1, 0, 0, "stale", 1, 1});
  expect_caught(violation::wrong_answer, {"move_order", 1, cancelled, 0, "applied"});
  expect_caught(violation::wrong_answer, {"move_order", 1, shipped, 0, "illegal"});
}

TEST_F(Checker, JudgesEvents) {
  commit(sound, {"emit", 1, 7, 0, "emitted"}).calls.push_back({"emit", 2, 7, 0, "emitted"});
  commit(sound, {"emit", 3, 7, 0, "emitted"});
  commit(sound, {"resolve", 4, 0, 0, "rolled_back"});
  sound.state.deliveries = {1, 2, 3};
  const auto deliver = [](const std::vector<std::int64_t> &events) {
    return [events](history &faulty) { faulty.state.deliveries = events; };
  };
  expect_caught(violation::event_lost, deliver({1, 3}));
  expect_caught(violation::event_invented, deliver({1, 2, 3, 4}));
  expect_caught(violation::event_out_of_order, deliver({2, 1, 3}));
  expect_caught(violation::event_out_of_order, deliver({1, 3, 2}));
  expect_caught(violation::double_effect, deliver({1, 2, 3, 3}));
  expect_caught(violation::wrong_answer, {"mark", 4, 0, 0, "emitted"});
  expect_caught(violation::acknowledged_but_lost, {"resolve", 4, 0, 0, "committed"});
}

TEST_F(Checker, JudgesTransactionsAndServers) {
  commit(sound, {"once", 1, 0, 0, "true"});
  sound.transactions.push_back({.id = 20, .ended = 21, .sqlstate = "57P01", .exposed_since = 10});
  sound.faults = {{"killed backends", 15, 16, {"57P"}}};
  sound.server_log = "00000 LOG:  server process (PID 7) was terminated by signal 9: Killed\n";
  expect_caught(violation::acknowledged_but_lost,
                [](history &faulty) { faulty.state.journal.clear(); });
  expect_caught(violation::rolled_back_but_kept,
                [](history &faulty) { faulty.state.journal.insert(20); });
  expect_caught(violation::unexpected_error, [](history &faulty) {
    faulty.faults.front() = {"earlier", 5, 6, {"57P"}};
  });
  expect_caught(violation::unexpected_error,
                [](history &faulty) { faulty.transactions.back().sqlstate = "40001"; });
  expect_caught(violation::unexpected_error, [](history &faulty) {
    faulty.server_log += "01000 WARNING:  relcache reference leak\n";
  });
  expect_caught(violation::unexpected_crash, [](history &faulty) {
    faulty.server_log += "00000 LOG:  server process (PID 8) was terminated by signal 11\n";
  });
  expect_caught(violation::unexpected_crash, [](history &faulty) { faulty.relay_deaths = {""}; });
  expect_caught(violation::hang,
                [](history &faulty) { faulty.transactions.back().took = std::chrono::minutes{1}; });
  expect_caught(violation::hang, [](history &faulty) { faulty.stalls = {"the relays"}; });
}

}  // namespace
}  // namespace idem::test::torture
