// What is particular to RabbitMQ, Kafka and PostgreSQL as sinks, and TLS.

#include "fixture.hpp"
#include "relay/peers/kafka_mock.hpp"
#include "relay/peers/rabbitmq.hpp"
#include "relay/peers/webhook.hpp"

namespace idem::test {
namespace {

class RabbitMq : public with_outbox {
 protected:
  [[nodiscard]] std::string route(const std::string &more = "") const {
    return route_to(rabbitmq::url(rabbitmq::shared().port()),
                    "exchange = '" + queue.name() + "'\n" + more);
  }

  rabbit_queue queue;
};

TEST_F(RabbitMq, AnEventWithNoBindingWaitsForOne) {
  queue.bind("bound");
  const auto unbound = emit({.payload = "early", .topic = "unbound"});
  emit({.payload = "routed", .topic = "bound", .headers = R"({"CC": "unbound"})"});
  const relay_process relay{as_relay(), route()};
  EXPECT_THAT(wait_for_failure(unbound), HasSubstr("no queue is bound"));
  wait_for_backlog(1);
  EXPECT_EQ(db.number("SELECT count(rejected_since) FROM idem.parked_event"), 0);

  queue.bind("unbound");
  wait_for_backlog(0);
  EXPECT_THAT(payloads_of(queue.received()), ElementsAre("routed", "early"));
  EXPECT_EQ(queue.received()[0].headers.at("delivery-mode"), "2");
  EXPECT_EQ(queue.received()[0].headers.at("idem-CC"), "unbound");
}

TEST_F(RabbitMq, AMemoryAlarmKeepsEventsPendingWhileOtherSinksFlow) {
  queue.bind("#");
  const webhook other;
  const relay_process relay{as_relay(), route("topics = 'orders'") + route_to(other.url())};
  rabbitmq::shared().set_memory_alarm(true);
  emit_series(0, 20, 4);
  db.wait_for("SELECT count(*) > 0 FROM idem.events WHERE last_error LIKE '%blocking%memory%'");
  emit({.payload = "flows", .topic = "other"});
  wait_until("the other sink has its event", [&] { return !other.accepted().empty(); });
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.dead_events"), 0);

  rabbitmq::shared().set_memory_alarm(false);
  wait_for_backlog(0);
  EXPECT_EQ(count_first_deliveries(queue.received()), 20);
}

TEST_F(RabbitMq, AWrongExchangeOrPasswordIsNamed) {
  const auto port = std::to_string(rabbitmq::shared().port());
  const auto lost = emit({.payload = "", .topic = "a"});
  const auto refused = emit({.payload = "", .topic = "b"});
  const relay_process relay{as_relay(), route_to(rabbitmq::url(rabbitmq::shared().port()),
                                                 "topics = 'a'\nexchange = 'nowhere'") +
                                            route_to("amqp://relay:mistyped@127.0.0.1:" + port)};
  EXPECT_THAT(wait_for_failure(lost), HasSubstr("no exchange 'nowhere'"));
  EXPECT_THAT(wait_for_failure(refused), HasSubstr("ACCESS_REFUSED"));
  EXPECT_THAT(relay.errors(), Not(HasSubstr("mistyped")));
}

class Tls : public with_outbox {
 protected:
  /// Sends one event with the certificate trusted, one without, and one to a name it does not have.
  void expect_verification(const std::string &start, int port, const std::string &more) {
    const auto trust =
        more + "\nca_file = '" + (certificate_directory() / "cert.pem").string() + "'";
    const auto url = [&](const char *host) { return start + host + ':' + std::to_string(port); };
    emit({.payload = "trusted", .topic = "trusted"});
    const auto untrusted = emit({.payload = "untrusted", .topic = "untrusted"});
    const auto misnamed = emit({.payload = "misnamed", .topic = "misnamed"});
    const relay_process relay{as_relay(),
                              route_to(url("localhost"), trust + "\ntopics = 'trusted'") +
                                  route_to(url("localhost"), more + "\ntopics = 'untrusted'") +
                                  route_to(url("127.0.0.1"), trust)};
    EXPECT_THAT(wait_for_failure(untrusted), HasSubstr("SSL"));
    EXPECT_THAT(wait_for_failure(misnamed), HasSubstr("name"));
    wait_for_backlog(2);
  }
};

TEST_F(Tls, AWebhookIsVerified) {
  const webhook server{{}, webhook::security::tls};
  expect_verification("https://", server.port(), "");
  EXPECT_THAT(payloads_of(server.accepted()), ElementsAre("trusted"));
}

TEST_F(Tls, RabbitMqIsVerified) {
  rabbit_queue queue;
  queue.bind("#");
  expect_verification(std::string{"amqps://relay:"} + rabbitmq::password + '@',
                      rabbitmq::shared().tls_port(), "exchange = '" + queue.name() + "'");
  EXPECT_THAT(payloads_of(queue.received()), ElementsAre("trusted"));
}

// The mock has no TLS, but any server that has will do for a handshake.
TEST_F(Tls, KafkaRefusesAnUnknownCertificate) {
  const webhook server{{}, webhook::security::tls};
  const auto id = emit({""});
  const relay_process relay{
      as_relay(),
      route_to("kafkas://localhost:" + std::to_string(server.port()), "timeout = '1s'")};
  db.wait_for("SELECT last_error LIKE '%certificate verify failed%' FROM idem.events WHERE id = $1",
              {id});
}

class Kafka : public with_outbox {
 protected:
  kafka_mock brokers{"orders"};
};

TEST_F(Kafka, AKeyGetsThePartitionThatJavaGivesIt) {
  // Values of murmur2 from the tests of Kafka's Java client.
  const std::map<std::string, std::int32_t> hashes{{"21", -973932308},
                                                   {"foobar", -790332482},
                                                   {"a-little-bit-long-string", -985981536},
                                                   {"abc", 479470107}};
  for (const auto &[key, hash] : hashes) {
    emit({std::to_string((hash & INT32_MAX) % kafka_mock::partitions), key, "another.topic"});
  }
  const relay_process relay{as_relay(), route_to(brokers.url() + "/orders")};
  wait_for_backlog(0);

  const auto all = brokers.received();
  ASSERT_EQ(all.size(), hashes.size());
  for (const auto &record : all) {
    EXPECT_EQ(record.headers.at("partition"), record.payload);
    EXPECT_EQ(record.headers.at("idem-topic"), "another.topic");
  }
}

TEST_F(Kafka, ABatchThatIsTooLargeKillsNoneOfItsRecords) {
  brokers.fail_next_produce(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
  emit_series(0, 60, 30);
  const relay_process relay{as_relay(), route_to(brokers.url())};
  wait_for_backlog(0);
  EXPECT_EQ(count_first_deliveries(brokers.received()), 60);
}

TEST_F(Kafka, ARecordThatIsTooLargeByItselfIsDead) {
  brokers.fail_next_produce(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
  brokers.fail_next_produce(RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE);
  const auto id = emit({"large", "a"});
  const relay_process relay{as_relay(), route_to(brokers.url())};
  EXPECT_THAT(wait_for_failure(id), HasSubstr("too large"));
  EXPECT_EQ(status_of(id), "dead");
}

class PostgresSink : public with_outbox {
 protected:
  PostgresSink() {
    far.exec(R"(
      CREATE TABLE total AS SELECT 0 AS amount;
      CREATE SCHEMA "Far Side";
      CREATE FUNCTION "Far Side".add(payload jsonb) RETURNS void
      LANGUAGE sql AS $$UPDATE total SET amount = amount + (payload->>'amount')::int$$)");
  }

  static std::string route(const endpoint &to, const std::string &more = "") {
    return route_to(to.url(), "handler = '\"Far Side\".add'\n" + more);
  }

  database far;
};

TEST_F(PostgresSink, AHandlerTakesTheColumnsItNamesInItsOwnTypes) {
  emit({R"({"amount": 5})"});
  const auto not_json = emit({"five"});
  const auto bytes = db.value("SELECT idem_emit('orders', '\\x05'::bytea)");
  const relay_process relay{as_relay(), route(far.at())};
  EXPECT_THAT(wait_for_failure(not_json), HasSubstr("invalid input syntax for type json"));
  EXPECT_THAT(wait_for_failure(bytes), HasSubstr("no parameter payload_bytes"));
  wait_for_backlog(2);
  EXPECT_EQ(far.number("TABLE total"), 5);
}

TEST_F(PostgresSink, AnEventThatAStrictHandlerWouldSkipIsKept) {
  far.exec(R"(CREATE TABLE seen (key text);
              CREATE FUNCTION note(key text) RETURNS void LANGUAGE sql STRICT
                AS 'INSERT INTO seen VALUES (key)')");
  emit({"paid", "order-1"});
  const auto without_key = emit({"paid"});
  const relay_process relay{as_relay(), route_to(far.at().url(), "handler = 'note'")};
  EXPECT_THAT(wait_for_failure(without_key), HasSubstr("the handler is STRICT"));
  wait_for_backlog(1);
  EXPECT_EQ(far.value("TABLE seen"), "order-1");
}

TEST_F(PostgresSink, AHandlerMayBeReplacedWhileTheRelayRuns) {
  const std::string body = " RETURNS void LANGUAGE sql AS 'INSERT INTO seen VALUES ($1)'";
  far.exec("CREATE TABLE seen (given text); CREATE FUNCTION note(key text)" + body);
  const relay_process relay{as_relay(), route_to(far.at().url(), "handler = 'note'")};
  emit({"paid", "order-1"});
  wait_for_backlog(0);

  far.exec("ALTER FUNCTION note STRICT");
  EXPECT_THAT(wait_for_failure(emit({"paid"})), HasSubstr("the handler is STRICT"));
  far.exec("DROP FUNCTION note; CREATE FUNCTION note(topic text)" + body);
  wait_for_backlog(0);
  far.exec("DROP FUNCTION note; CREATE FUNCTION note(payload text, id uuid)" + body);
  emit({"shipped"});
  wait_for_backlog(0);
  EXPECT_EQ(far.value("SELECT string_agg(given, ' ' ORDER BY given COLLATE \"C\") FROM seen"),
            "order-1 orders shipped");
}

TEST_F(PostgresSink, AValueTooLongForADomainIsNotCutShort) {
  far.exec(R"(CREATE DOMAIN account AS varchar(8);
              CREATE FUNCTION note(key account) RETURNS void LANGUAGE sql AS '')");
  emit({"paid", "12345678"});
  const auto too_long = emit({"paid", "12345678-99"});
  const relay_process relay{as_relay(), route_to(far.at().url(), "handler = 'note'")};
  EXPECT_THAT(wait_for_failure(too_long), HasSubstr("value too long"));
  wait_for_backlog(1);
}

TEST_F(PostgresSink, EventsThatWantALockedRowShareOneTimeout) {
  session blocker{far.direct()};
  blocker.exec("BEGIN; UPDATE total SET amount = 0");
  db.exec(R"(SELECT count(idem_emit('orders', '{"amount": 1}')) FROM generate_series(1, 20))");
  const relay_process relay{as_relay(), route(far.at(), "timeout = '500ms'")};
  db.wait_for("SELECT count(*) >= 10 FROM idem.events WHERE last_error LIKE '%55P03%'");
  blocker.exec("COMMIT");
  wait_for_backlog(0);
  EXPECT_EQ(far.number("TABLE total"), 20);
}

TEST_F(PostgresSink, EventsThatAreTriedOneByOneAreSettledOneByOne) {
  far.exec(R"(CREATE FUNCTION note(payload int) RETURNS void LANGUAGE sql
              AS 'SELECT pg_sleep(payload)')");
  emit({"0"});
  const auto bad = emit({"bad"});
  const auto slow = emit({"600"});
  const relay_process relay{as_relay(),
                            route_to(far.at().url(), "handler = 'note'\ntimeout = '600s'")};
  EXPECT_THAT(wait_for_failure(bad), HasSubstr("invalid input syntax"));
  wait_for_backlog(2);
  EXPECT_EQ(status_of(slow), "leased");
}

TEST_F(PostgresSink, AHandlerCommitsDurablyInADatabaseThatCommitsAsynchronously) {
  far.exec("ALTER DATABASE " + far.name() + " SET synchronous_commit = off");
  far.exec(R"(CREATE TABLE seen (setting text);
              CREATE FUNCTION note(id text) RETURNS void LANGUAGE sql
                AS $$ INSERT INTO seen VALUES (current_setting('synchronous_commit')) $$)");
  emit({"paid"});
  const relay_process relay{as_relay(), route_to(far.at().url(), "handler = 'note'")};
  wait_for_backlog(0);
  EXPECT_EQ(far.value("TABLE seen"), "local");
}

TEST_F(PostgresSink, ACommitWhoseReplyIsLostTakesEffectOnce) {
  session blocker{far.direct()};
  blocker.exec("BEGIN; LOCK total");
  proxy network{far.at()};
  const auto id = emit({R"({"amount": 5})"});
  const relay_process relay{as_relay(), route(network.at())};
  far.wait_for_blocked_session();
  network.cut();
  wait_for_failure(id);
  blocker.exec("COMMIT");

  wait_for_backlog(0);
  EXPECT_EQ(far.number("TABLE total"), 5);
}

TEST_F(PostgresSink, AHandlerThatHangsIsCancelled) {
  session blocker{far.direct()};
  blocker.exec("BEGIN; LOCK total");
  const auto id = emit({R"({"amount": 5})"});
  const relay_process relay{as_relay(), route(far.at(), "timeout = '200ms'")};
  db.wait_for("SELECT last_error LIKE '%57014%' FROM idem.events WHERE id = $1", {id});
  EXPECT_EQ(db.number("SELECT count(rejected_since) FROM idem.parked_event"), 0);
}

TEST_F(PostgresSink, AHandlerThatDoesNotFitIsNamed) {
  far.exec(R"(CREATE FUNCTION unnamed(text) RETURNS void LANGUAGE sql AS '';
              CREATE FUNCTION misnamed(body text) RETURNS void LANGUAGE sql AS '')");
  std::string config;
  for (const std::string name : {"missing", "unnamed", "misnamed"}) {
    emit({.payload = "", .topic = name});
    config += route_to(far.at().url(), "topics = '" + name + "'");
    config += "handler = '" + name + "'\n";
  }
  const relay_process relay{as_relay(), config};
  db.wait_for(R"(SELECT count(*) = 3 FROM idem.events
                 WHERE last_error LIKE 'handler "' || topic || '" must be%')");
}

}  // namespace
}  // namespace idem::test
