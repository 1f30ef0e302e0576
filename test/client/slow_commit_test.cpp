// A key's ttl runs from its completion, however much later the client learns that the reply is
// lost.
#include <gtest/gtest.h>

#include <idem/idem.hpp>

#include "support/support.hpp"

namespace {

using namespace std::literals;
using idem::test::fate;

class SlowCommit : public testing::Test {
 protected:
  SlowCommit() {
    db.exec(R"(
        CREATE TABLE charges ();
        CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
          AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT OR UPDATE ON idem.record INITIALLY DEFERRED
          FOR EACH ROW WHEN (NEW.status = 'f') EXECUTE FUNCTION dawdle())");
  }

  static void charge(pqxx::transaction_base &tx) { tx.exec("INSERT INTO charges DEFAULT VALUES"); }

  std::string lose_next_reply() {
    if (!std::exchange(lost_one, true)) {
      network.on_next_commit(fate::cut_after);
    }
    return "done";
  }

  const idem::request order{.scope = "s", .key = "k", .ttl = 250ms};
  bool lost_one = false;
  idem::test::database db;
  idem::test::proxy network{db.at()};
  idem::client client{network.conninfo()};
};

TEST_F(SlowCommit, LeavesRunInDoubtOnceTheKeyHasExpired) {
  const auto work = [&](pqxx::transaction_base &tx) {
    charge(tx);
    return lose_next_reply();
  };
  EXPECT_THROW(client.run(order, work), pqxx::in_doubt_error);
  EXPECT_EQ(db.number("SELECT count(*) FROM charges"), 1);
}

TEST_F(SlowCommit, LeavesRunStepsInDoubtOnceTheKeyHasExpired) {
  const auto work = [&](idem::steps &steps) {
    steps.transact("charge", charge);
    return lose_next_reply();
  };
  EXPECT_THROW(client.run_steps(order, work), pqxx::in_doubt_error);
  EXPECT_EQ(db.number("SELECT count(*) FROM charges"), 1);
}

}  // namespace
