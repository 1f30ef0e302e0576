#include "relay/peers/webhook.hpp"

#include "fixture.hpp"
#include "sinks/webhook_signature.hpp"

namespace idem::test {
namespace {

using Webhook = with_outbox;

TEST(WebhookSignature, MatchesThePublishedTestVector) {
  EXPECT_EQ(cli::webhook_signer{{webhook_secret}}.sign("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330",
                                                       R"({"test": 2432232314})"),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
}

TEST_F(Webhook, ARetryWaitsAsToldAndIsSignedAfreshWithEachSecret) {
  const std::string padded_secret = "whsec_" + std::string(43, 'A') + '=';
  std::atomic<std::int64_t> first_timestamp = 0;
  const webhook server{[&](const message &request) {
    std::int64_t none = 0;
    return first_timestamp.compare_exchange_strong(
               none, std::stoll(request.headers.at("webhook-timestamp")))
               ? http_reply{.status = 503, .headers = {{"Retry-After", "1"}}}
               : http_reply{};
  }};
  const auto id = emit({"{}"});
  const relay_process relay{as_relay(), route_to(server.url(), "secret = ['" + padded_secret +
                                                                   "', '" + webhook_secret + "']")};
  wait_for_backlog(0);

  auto headers = server.accepted().at(0).headers;
  const auto timestamp = headers["webhook-timestamp"];
  EXPECT_GT(std::stoll(timestamp), first_timestamp);
  EXPECT_EQ(headers["webhook-signature"],
            cli::webhook_signer{{padded_secret}}.sign(id, timestamp, "{}") + ' ' +
                cli::webhook_signer{{webhook_secret}}.sign(id, timestamp, "{}"));
  EXPECT_EQ(headers["idempotency-key"], id);
}

TEST_F(Webhook, OneTooManyRequestsLetsNothingOfThatKeyOvertake) {
  std::atomic<bool> refusing = true;
  const webhook server{[&](const message &request) {
    return http_reply{.status =
                          refusing && request.key == "key 0" && request.payload == "0" ? 429 : 200};
  }};
  emit_series(0, 50, 5);
  const relay_process relay{as_relay(), route_to(server.url())};
  wait_for_backlog(10);
  EXPECT_EQ(server.accepted().size(), 40);

  refusing = false;
  wait_for_backlog(0);
  EXPECT_EQ(count_first_deliveries(server.accepted()), 50);
}

TEST_F(Webhook, TheStatusDecidesWhatBecomesOfAnEvent) {
  const webhook elsewhere;
  const webhook server{[&](const message &request) {
    return http_reply{.status = std::stoi(request.payload),
                      .headers = {{"Location", elsewhere.url()}, {"Retry-After", "3600"}}};
  }};
  for (const auto *status : {"200", "202", "307", "400", "410", "429", "500", "503"}) {
    emit({status, status});
  }
  const relay_process relay{as_relay(), route_to(server.url())};
  db.wait_for("SELECT count(*) = 6 AND count(last_error) = 6 FROM idem.events");

  EXPECT_THAT(
      db.rows("SELECT last_error, status, rejected_since IS NOT NULL AND status <> 'dead', "
              "next_attempt_at > now() + '50 min' FROM idem.events JOIN "
              "(SELECT key, rejected_since FROM idem.parked_event) p USING (key) ORDER BY key"),
      ElementsAre("HTTP 307: redirects are not followed|retrying|t|t", "HTTP 400|retrying|t|t",
                  "HTTP 410|dead|f|", "HTTP 429|retrying|f|t", "HTTP 500|retrying|t|t",
                  "HTTP 503|retrying|f|t"));
  EXPECT_THAT(elsewhere.accepted(), IsEmpty());
}

TEST_F(Webhook, AnEventsHeadersStayText) {
  const webhook server;
  const auto id = emit({.payload = "body", .headers = R"({
    "note": "one\r\nInjected: yes", "odd name:": "x", "Content-Length": "1", "Webhook-Id": "other",
    "idem-topic": "other", "authorization": "other", "Content-Type": "text/csv"})"});
  const relay_process relay{as_relay(),
                            route_to(server.url(), "headers = { Authorization = 'Bearer ours' }")};
  wait_for_backlog(0);

  auto arrived = server.accepted().at(0);
  EXPECT_EQ(arrived.payload, "body");
  EXPECT_FALSE(arrived.headers.contains("injected"));
  EXPECT_EQ(arrived.headers["note"], "one\r\nInjected: yes");
  EXPECT_EQ(arrived.headers["odd%20name%3a"], "x");
  EXPECT_EQ(arrived.headers["webhook-id"], id);
  EXPECT_EQ(arrived.headers["idem-topic"], "orders");
  EXPECT_EQ(arrived.headers["authorization"], "Bearer ours");
  EXPECT_EQ(arrived.headers["content-type"], "text/csv");
}

TEST_F(Webhook, TheContentTypeFitsThePayload) {
  const webhook server;
  db.exec(R"(SELECT idem_emit('t', '{"a": 1}'::jsonb, 'k'), idem_emit('t', 'words'::text, 'k'),
                    idem_emit('t', '\x00'::bytea, 'k'),
                    idem_emit('t', to_json(array_fill('é'::text, '{50000}')), 'k'),
                    idem_emit('t', '[log] ' || repeat('x', 100000), 'k'))");
  const relay_process relay{as_relay(), route_to(server.url())};
  wait_for_backlog(0);

  lines types;
  for (const auto &arrived : server.accepted()) {
    types.push_back(arrived.headers.at("content-type"));
  }
  EXPECT_THAT(types, ElementsAre("application/json", "text/plain; charset=utf-8",
                                 "application/octet-stream", "application/json",
                                 "text/plain; charset=utf-8"));
}

TEST_F(Webhook, KeysGoConcurrentlyUpToTheLimit) {
  std::atomic<int> inside = 0;
  std::atomic<int> most = 0;
  const webhook server{[&](const message &) {
    const int now = ++inside;
    for (int seen = most; now > seen && !most.compare_exchange_weak(seen, now);) {
    }
    wait_until("four requests are under way at once", [&] { return most >= 4; });
    --inside;
    return http_reply{};
  }};
  emit_series(0, 100, 20);
  const relay_process relay{as_relay(), route_to(server.url(), "concurrency = 4")};
  wait_for_backlog(0);
  EXPECT_EQ(most, 4);
}

}  // namespace
}  // namespace idem::test
