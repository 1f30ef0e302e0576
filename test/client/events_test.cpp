// The typed wrappers of the outbox, and the consumer helper.
#include <gmock/gmock.h>

#include <idem/idem.hpp>

#include "support/support.hpp"

namespace {

using namespace std::literals;
using testing::ElementsAre;
namespace outbox = idem::outbox;

class Events : public testing::Test {
 protected:
  std::vector<outbox::event> fetch(const outbox::fetch_options &options = {}) {
    return client.transact([&](auto &tx) { return outbox::fetch(tx, options); });
  }

  static void record(pqxx::transaction_base &tx, const outbox::event &message) {
    if (message.payload == "poison") {
      throw std::runtime_error{"cannot handle it"};
    }
    tx.exec("INSERT INTO handled (payload) VALUES (" + tx.quote(message.payload) + ")");
  }

  static std::size_t consume(idem::client &through, const std::vector<outbox::event> &messages) {
    return idem::consume(through, "billing", messages, &outbox::event::id, record);
  }

  idem::test::lines handled() { return db.rows("SELECT payload FROM handled ORDER BY n"); }

  void SetUp() override { db.exec("CREATE TABLE handled (n serial, payload text)"); }

  idem::test::database db;
  idem::client client{db.conninfo()};
};

TEST_F(Events, ComeBackAsTheyWereEmitted) {
  const std::string id = client.transact([](auto &tx) {
    idem::emit(tx, "other", "later", {.delay = 1h});
    idem::emit(tx, "raw", "\0\xff"sv, {.binary = true});
    return idem::emit(tx, "paid", "{\"a\":  1}", {.key = "k'", .headers = R"({"h": 1})"});
  });
  const std::vector<outbox::event> events = fetch();
  ASSERT_EQ(events.size(), 2);
  EXPECT_THAT(events[0], testing::FieldsAre(testing::_, "raw", std::nullopt, "\0\xff"s, true,
                                            std::nullopt, 1, testing::_));
  EXPECT_THAT(events[1], testing::FieldsAre(id, "paid", "k'", "{\"a\":  1}", false, R"({"h": 1})",
                                            1, testing::_));
}

TEST_F(Events, ReceiptsAreGoodOnce) {
  db.exec("SELECT idem_emit('t', n) FROM generate_series(1, 3) n");
  const std::vector<outbox::event> events = fetch();
  client.transact([&](auto &tx) {
    EXPECT_EQ(outbox::renew(tx, {events.at(0).receipt}, 1h), 1);
    EXPECT_EQ(outbox::ack(tx, {events.at(0).receipt}), 1);
    EXPECT_EQ(outbox::release(tx, {events.at(0).receipt, events.at(1).receipt}), 1);
    EXPECT_TRUE(outbox::nack(tx, events.at(2).receipt, "gone", outbox::failure::permanent));
    EXPECT_FALSE(outbox::nack(tx, events.at(2).receipt, "again"));
  });
  EXPECT_THAT(db.rows("SELECT status, last_error FROM idem.events ORDER BY 1"),
              ElementsAre("dead|gone", "pending|"));
}

TEST_F(Events, HalfMessagesFollowTheirOrigin) {
  const auto prepare = [&](const char *payload) {
    return client.transact([&](auto &tx) { return idem::prepare_event(tx, "t", payload, "shop"); });
  };
  const std::string kept = prepare("kept");
  const std::string lost = prepare("lost");
  client.transact([&](auto &tx) {
    idem::mark_event(tx, kept);
    EXPECT_EQ(idem::resolve_event(tx, kept), idem::event_outcome::committed);
    EXPECT_EQ(idem::resolve_event(tx, lost), idem::event_outcome::rolled_back);
    idem::confirm_event(tx, kept);
    idem::cancel_event(tx, lost);
  });
  EXPECT_THROW(client.transact([&](auto &tx) { idem::mark_event(tx, lost); }),
               idem::already_decided);
  EXPECT_THAT(fetch(), ElementsAre(testing::Field(&outbox::event::id, kept)));
}

TEST_F(Events, ConsumeHandlesEachMessageOnceAndInOrder) {
  EXPECT_EQ(consume(client, {{.id = "2", .payload = "b"},
                             {.id = "1", .payload = "a"},
                             {.id = "2", .payload = "b again"}}),
            2);
  EXPECT_EQ(consume(client, {{.id = "1", .payload = "a again"}, {.id = "3", .payload = "c"}}), 1);
  EXPECT_EQ(consume(client, {}), 0);
  EXPECT_THAT(handled(), ElementsAre("b", "a", "c"));
}

TEST_F(Events, ConsumeSpendsNothingWhenTheHandlerThrows) {
  EXPECT_THROW(consume(client, {{.id = "1", .payload = "a"}, {.id = "2", .payload = "poison"}}),
               std::runtime_error);
  EXPECT_EQ(consume(client, {{.id = "1", .payload = "a"}, {.id = "2", .payload = "b"}}), 2);
  EXPECT_THAT(handled(), ElementsAre("a", "b"));
}

TEST_F(Events, ConsumeSettlesALostCommit) {
  idem::test::proxy network{db.direct()};
  idem::client distant{network.conninfo()};
  network.on_next_commit(idem::test::fate::cut_after);
  consume(distant, {{.id = "1", .payload = "a"}});
  EXPECT_THAT(handled(), ElementsAre("a"));
}

}  // namespace
