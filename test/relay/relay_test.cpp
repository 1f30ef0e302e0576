// The relay itself: routes, leases, outages of its database, stopping, memory and metrics.

#include <fcntl.h>
#include <sys/stat.h>

#include <set>

#include "fixture.hpp"
#include "relay/peers/webhook.hpp"

namespace idem::test {
namespace {

/// A webhook that answers the first request for the payload "slow" only when told to.
class slow_webhook {
 public:
  void wait_for_request() const {
    wait_until("the slow request arrives", [this] { return arrived_.load(); });
  }
  void answer(int status) { status_ = status; }
  ~slow_webhook() { answer(500); }

  [[nodiscard]] const webhook *operator->() const { return &server_; }

 private:
  std::atomic<bool> arrived_ = false;
  std::atomic<int> status_ = 0;
  webhook server_{[this](const message &request) {
    if (request.payload != "slow" || arrived_.exchange(true)) {
      return http_reply{};
    }
    wait_until("the test answers", [this] { return status_ != 0; });
    return http_reply{.status = status_};
  }};
};

class Relay : public with_outbox {
 protected:
  slow_webhook server;
};

TEST_F(Relay, AnEventTakesTheFirstRouteThatMatchesOrIsReported) {
  const webhook other;
  for (const auto *topic : {"pay.card", "pay.cash", "pay_card", "ship"}) {
    emit({.payload = topic, .topic = topic});
  }
  relay_process relay{as_relay(), route_to(server->url(), "topics = 'pay.c?rd'") +
                                      route_to(other.url(), "topics = ['pay.*', 'ship']")};
  relay.wait_for_log("no route for: pay_card (1)");
  wait_for_backlog(1);

  EXPECT_THAT(payloads_of(server->accepted()), ElementsAre("pay.card"));
  EXPECT_THAT(payloads_of(other.accepted()), UnorderedElementsAre("pay.cash", "ship"));
  EXPECT_EQ(db.value("SELECT topic, attempts FROM idem.events"), "pay_card|0");
}

TEST_F(Relay, AStuckRequestStallsNoOtherKeyAndNoOtherRoute) {
  const relay_process relay{
      as_relay(),
      route_to(server->url(), "topics = 'orders'\ntimeout = '1h'") + route_to("stdout:")};
  emit({"slow", "stuck"});
  emit({"behind", "stuck"});
  server.wait_for_request();
  emit_series(0, 500, 10);
  emit({.payload = "elsewhere", .topic = "other"});
  wait_for_backlog(2);

  EXPECT_EQ(count_first_deliveries(server->accepted()), 500);
  EXPECT_THAT(relay.output(), HasSubstr("elsewhere"));
}

TEST_F(Relay, ARequestWithNoAnswerTimesOutAndIsRepeated) {
  emit({"slow"});
  relay_process relay{as_relay(), route_to(server->url(), "timeout = '300ms'")};
  relay.wait_for_log("timed out");
  wait_for_backlog(0);
}

TEST_F(Relay, ASlowDeliveryKeepsItsLease) {
  emit({"slow"});
  const relay_process relay{as_relay(), route_to(server->url(), "lease = '300ms'")};
  server.wait_for_request();
  const auto first_end = db.value("SELECT max(expires_at) FROM idem.event_lease");
  db.wait_for("SELECT next_attempt_at > $1::timestamptz + '300 ms' FROM idem.events", {first_end});
  server.answer(200);
  wait_for_backlog(0);
}

TEST_F(Relay, AFailureReportedAfterTheLeaseHasPassedOnChangesNothing) {
  const auto id = emit({"slow", "a"});
  relay_process relay{as_relay(), route_to(server->url(), "lease = '300ms'")};
  server.wait_for_request();
  relay.signal(SIGSTOP);
  lines receipt;
  wait_until("the lease passes on", [&] {
    receipt = db.rows("SELECT receipt FROM idem_outbox_fetch(lease => '1 hour')");
    return !receipt.empty();
  });

  server.answer(410);
  relay.signal(SIGCONT);
  relay.wait_for_log("HTTP 410");
  relay.signal(SIGTERM);
  EXPECT_EQ(relay.wait(), 0);

  EXPECT_EQ(db.value("SELECT status, last_error FROM idem.events"), "leased|");
  EXPECT_EQ(db.number("SELECT idem_outbox_ack(ARRAY[$1::bigint])", {receipt.front()}), 1);
}

TEST_F(Relay, SigtermFinishesWhatIsUnderWayAndGivesBackTheRest) {
  emit({"slow", "a"});
  emit({"behind", "a"});
  relay_process relay{as_relay(), route_to(server->url())};
  server.wait_for_request();
  relay.signal(SIGTERM);
  relay.wait_for_log("stopping");
  server.answer(200);

  EXPECT_EQ(relay.wait(), 0);
  EXPECT_THAT(payloads_of(server->accepted()), ElementsAre("slow"));
  EXPECT_EQ(db.value("SELECT payload, attempt FROM idem_outbox_fetch()"), "behind|1");
}

TEST_F(Relay, SigtermGivesUpOnASinkThatNeverAnswers) {
  emit({"slow"});
  relay_process relay{as_relay(), "drain_timeout = '50ms'\n" + route_to(server->url())};
  server.wait_for_request();
  relay.signal(SIGTERM);

  EXPECT_EQ(relay.wait(), 0);
  EXPECT_EQ(db.value("SELECT payload FROM idem_outbox_fetch()"), "slow");
}

TEST_F(Relay, EventsStuckInOneRelaysSinkPassToAnother) {
  const auto pipe = scratch_path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR), 0);
  const int never_read = open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  emit({std::string(2'000'000, 'x')});
  relay_process stuck{as_relay(), route_to("stdout:", "timeout = '1ms'\nlease = '300ms'"), pipe};
  stuck.wait_for_log("is not taking data");

  const relay_process other{as_relay(), route_to(server->url())};
  wait_for_backlog(0);
  EXPECT_EQ(server->accepted().size(), 1);
  close(never_read);
}

TEST_F(Relay, AClosedOutputStopsItAndLosesNothing) {
  emit({"kept"});
  relay_process relay{as_relay(), route_to("stdout:"), "/dev/full"};

  EXPECT_EQ(relay.wait(), 1);
  EXPECT_THAT(relay.errors(), HasSubstr("could not write to standard output"));
  EXPECT_EQ(db.value("SELECT payload FROM idem_outbox_fetch()"), "kept");
}

TEST_F(Relay, WaitsOutAnOutageOfItsDatabaseAndSaysSo) {
  proxy network{as_relay()};
  const int port = free_port();
  const relay_process relay{network.at(), "metrics = " + std::to_string(port) + '\n' +
                                              route_to(server->url(), "lease = '1s'")};
  emit({"slow", "a"});
  server.wait_for_request();
  network.refuse();
  network.cut();
  server.answer(200);
  wait_until("it is unhealthy", [&] { return http_get(port, "/healthz").status == 503; });
  emit({"after", "a"});

  network.refuse(false);
  wait_for_backlog(0);
  wait_until("it is healthy", [&] { return http_get(port, "/healthz").status == 200; });
  EXPECT_THAT(payloads_of(server->accepted()), testing::IsSupersetOf({"slow", "after"}));
}

TEST_F(Relay, WaitsForEventsWithinItsRolesStatementTimeout) {
  db.exec("ALTER ROLE " + relay_role + " SET statement_timeout = '900ms'");
  const relay_process relay{as_relay(), route_to(server->url())};
  std::set<std::string> fetches;
  wait_until("it has waited for events three times", [&] {
    fetches.insert(
        db.value("SELECT coalesce(max(query_start)::text, '') FROM pg_stat_activity WHERE usename "
                 "= $1 AND query ~ 'outbox_fetch'",
                 {relay_role}));
    fetches.erase("");
    return fetches.size() >= 3;
  });
  EXPECT_THAT(relay.errors(), Not(HasSubstr("statement timeout")));
}

TEST(RelayAndCrash, AnEventThatWasDeliveredHasSurvivedWithItsTransaction) {
  cluster server{{"fsync=off", "wal_writer_delay=10s", "bgwriter_lru_maxpages=0"}};
  database db{server};
  db.exec("CREATE TABLE payment (id int)");
  db.exec("ALTER DATABASE " + db.name() + " SET synchronous_commit = off");
  const webhook far;
  const relay_process relay{db.at(), route_to(far.url(), "lease = '1s'")};
  db.exec("SET synchronous_commit = off");
  db.exec("INSERT INTO payment VALUES (1); SELECT idem_emit('orders', 'paid'::text)");
  wait_until("it is delivered", [&] { return !far.accepted().empty(); });

  server.crash();
  server.start();
  db.reconnect();
  EXPECT_EQ(db.number("SELECT count(*) FROM payment"), 1);
  db.exec("SELECT idem_emit('orders', 'after'::text)");
  db.wait_for("SELECT count(*) = 0 FROM idem.events");
}

TEST_F(Relay, WorksBehindPgBouncerWithTheExtensionOffTheSearchPath) {
  db.exec("DROP EXTENSION idem; CREATE SCHEMA \"Odd\"; CREATE EXTENSION idem SCHEMA \"Odd\"");
  db.exec("SET search_path = \"Odd\"");
  const pgbouncer pooler{cluster::shared()};
  const relay_process relay{db.direct().via(pooler.port()),
                            route_to(server->url(), "batch_size = 10")};
  emit_series(0, 200, 10);
  wait_for_backlog(0);
  EXPECT_EQ(count_first_deliveries(server->accepted()), 200);
}

TEST_F(Relay, ServesMetrics) {
  db.exec("SELECT idem_grant($1, 'monitor')", {relay_role});
  const int port = free_port();
  emit({"fine"});
  emit({.payload = "", .topic = "down"});
  emit({.payload = "", .topic = "stray"});
  const relay_process relay{
      as_relay(),
      "metrics = " + std::to_string(port) + '\n' +
          route_to(server->url(), "name = 'a \"b\"'\ntopics = 'orders'") +
          route_to("http://127.0.0.1:" + std::to_string(free_port()), "topics = 'down'")};

  for (const std::string line :
       {R"(idem_relay_deliveries_total{route="a \"b\"",outcome="delivered"} 1)",
        R"(idem_relay_sink_up{route="2"} 0)", "idem_relay_unrouted_events 1", "idem_backlog 2",
        "idem_dead_events 0"}) {
    wait_until(line, [&] {
      return http_get(port, "/metrics").body.find('\n' + line + '\n') != std::string::npos;
    });
  }
  const auto health = http_get(port, "/healthz");
  EXPECT_EQ(health.status, 200);
  EXPECT_EQ(health.body, "route a \"b\": ok\nroute 2: sink down\n");

  const auto second = run_idem(
      {"relay", "-d", db.conninfo(), "--to", "stdout:", "--metrics", std::to_string(port)});
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.errors, HasSubstr("cannot listen on 127.0.0.1"));
}

TEST_F(Relay, MemoryStaysBoundedUnderABacklogOfLargePayloads) {
  db.exec("SELECT idem_emit('orders', to_json(repeat('x', 2000000))) FROM generate_series(1, 40)");
  db.exec("SELECT idem_emit('orders', to_json(repeat('x', 16000000))) FROM generate_series(1, 4)");
  const relay_process relay{
      as_relay(), route_to(server->url(), std::string{"secret = '"} + webhook_secret + "'")};
  wait_for_backlog(0);
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer's own memory counts as the relay's";
#endif
  EXPECT_LT(relay.peak_memory(), 100'000'000);
}

class HalfMessages : public Relay {
 protected:
  std::string prepare(const std::string &payload, const std::string &from = "shop") {
    return db.value("SELECT idem_event_prepare('orders', $1::text, $2, check_after => '1 ms')",
                    {payload, from});
  }

  database origin;
};

TEST_F(HalfMessages, AreResolvedDurablyInAnOriginThatCommitsAsynchronously) {
  origin.exec("ALTER DATABASE " + origin.name() + " SET synchronous_commit = off");
  origin.exec("ALTER TABLE idem.record ADD CHECK (current_setting('synchronous_commit') <> 'off')");
  prepare("never marked");
  const relay_process relay{as_relay(), "[origins]\nshop = '" + origin.at().url() + "'"};
  wait_for_backlog(0);
}

TEST_F(HalfMessages, AreSettledAsTheirOriginDecided) {
  session still_open{origin.direct()};
  still_open.exec("BEGIN");
  still_open.exec("SELECT idem_event_mark($1)", {prepare("committed late")});
  origin.exec("SELECT idem_event_mark($1)", {prepare("committed")});
  const auto never_marked = prepare("never marked");
  prepare("foreign", "elsewhere");

  relay_process relay{as_relay(), route_to(server->url()) + "[origins]\nshop = '" +
                                      origin.at().as(origin.make_role("relay")).url() + "'"};
  wait_for_backlog(2);
  EXPECT_THAT(payloads_of(server->accepted()), ElementsAre("committed"));
  EXPECT_EQ(origin.sqlstate("SELECT idem_event_mark($1)", {never_marked}), "ID003");

  still_open.exec("COMMIT");
  wait_for_backlog(1);
  EXPECT_THAT(payloads_of(server->accepted()), ElementsAre("committed", "committed late"));
  relay.wait_for_log("no origin for: elsewhere (1)");
}

}  // namespace
}  // namespace idem::test
