// A fetch's cost does not grow with what it cannot deliver. Pages stand in for time.
#include <gmock/gmock.h>

#include "support/support.hpp"

namespace {

class OutboxCost : public testing::Test {
 protected:
  void SetUp() override {
    db.exec(R"(
      CREATE FUNCTION pages_of_a_round() RETURNS int LANGUAGE plpgsql AS $$
      DECLARE
        plan json;
      BEGIN
        PERFORM idem_emit('t', 'x', 'flowing');
        EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT idem_outbox_ack(ARRAY[receipt])
        FROM idem_outbox_fetch('{*,!stuck}') INTO plan;
        ASSERT (plan->0->'Plan'->>'Actual Rows')::numeric = 1;
        RETURN (plan->0->'Plan'->>'Shared Hit Blocks')::int + (plan->0->'Plan'->>'Shared Read Blocks')::int;
      END $$)");
    // An old snapshot, so that no dead row ever goes away.
    reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
  }

  /// 30,000 rows take about 500 pages.
  static std::string many(const std::string &call) {
    return "SELECT count(" + call + ") FROM generate_series(1, 30000) n";
  }

  void expect_cheap_fetches() {
    // Now and then a fetch reads everything, starting with a backend's first.
    EXPECT_LT(db.number("SELECT min(pages_of_a_round()) FROM generate_series(1, 3)"), 80);
  }

  idem::test::database db;
  idem::test::session reader{db.direct()};
};

TEST_F(OutboxCost, BacklogOfAnotherTopic) {
  db.exec(many("idem_emit('stuck', 'x')"));
  expect_cheap_fetches();
}

TEST_F(OutboxCost, DeadRowsUnderAnOldSnapshot) {
  db.exec(many("idem_emit('t', 'x')"));
  db.exec(many("idem_emit('t', 'x', delay => '1 us')"));
  EXPECT_EQ(db.number("SELECT sum(idem_outbox_ack(ARRAY(SELECT receipt FROM "
                      "idem_outbox_fetch(NULL, 10 + 0 * n)))) FROM generate_series(1, 6000) n"),
            60000);
  expect_cheap_fetches();
}

TEST_F(OutboxCost, EventsBehindALeasedKeyAndThenADeadOne) {
  db.exec(many("idem_emit('t', 'x', 'blocked')"));
  const std::string receipt = db.value("SELECT receipt FROM idem_outbox_fetch(NULL, 1, '1 hour')");
  expect_cheap_fetches();
  db.exec("SELECT idem_outbox_nack($1, 'no', 'permanent')", {receipt});
  expect_cheap_fetches();
}

TEST_F(OutboxCost, ParkedEventsAndThoseBehindThem) {
  db.exec(many("idem_emit('t', 'x', delay => '1 hour')"));
  db.exec(many("idem_emit('t', 'x', (n % 1000)::text)"));
  db.exec(
      "SELECT idem_outbox_nack(receipt, 'no', retry_after => '1 hour') "
      "FROM idem_outbox_fetch(NULL, 1000)");
  expect_cheap_fetches();
  EXPECT_EQ(db.value("SELECT count(*), sum(held_back) FROM idem.events WHERE status = 'retrying'"),
            "1000|29000");
}

TEST_F(OutboxCost, ManyWaitingTopicsAreComparedOnceAndServedInTurn) {
  const std::string take =
      "SELECT string_agg(topic, ' ') FROM idem_outbox_fetch($1, 2) event,"
      " idem_outbox_ack(ARRAY[event.receipt])";
  db.exec("SELECT idem_emit('t' || n, 'x') FROM generate_series(1000, 1, -1) n");
  EXPECT_EQ(db.value(take, {"{*}"}), "t1000 t999");
  EXPECT_EQ(db.value(take, {"{*,!t997}"}), "t998 t996");
  const std::string plan =
      db.value("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT FROM idem_outbox_fetch(NULL, 1)");
  EXPECT_LT(db.number("SELECT $1::json -> 0 -> 'Plan' ->> 'Shared Hit Blocks'", {plan}), 80);

  // Neither a topic that is new, nor one that was passed over, is forgotten.
  db.exec("SELECT idem_emit('late', 'x')");
  EXPECT_EQ(db.value(take, {"{late}"}), "late");
  EXPECT_EQ(db.value(take, {"{*}"}), "t997 t994");
}

TEST_F(OutboxCost, EventsOfAnOpenTransaction) {
  reader.exec(many("idem_emit('t', 'x')"));
  expect_cheap_fetches();
}

}  // namespace
