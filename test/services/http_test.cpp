#include <gmock/gmock.h>

#include <idem/idem.hpp>

#include "support/support.hpp"

namespace {

using namespace std::literals;
namespace http = idem::http;
using testing::Contains;
using testing::Pair;

class Http : public testing::Test {
 protected:
  Http() { db.exec("CREATE TABLE effects ()"); }

  static http::request post(const std::string &key, std::string_view body = "{}",
                            const std::string &type = "application/json") {
    return {"ann", "POST", "/pay", {{"idempotency-KEY", key}, {"Content-Type", type}}, body};
  }

  http::response send(const http::request &request) {
    return http::run(
        client, request,
        [&](pqxx::transaction_base &tx) {
          tx.exec("INSERT INTO effects DEFAULT VALUES");
          return answer;
        },
        settings);
  }

  /// Whether the second body is taken for a repeat of the first.
  bool repeats(const std::string &first, const std::string &second,
               const std::string &type = "application/json") {
    const std::string key = idem::test::unique_name("key");
    EXPECT_EQ(send(post(key, first, type)).status, 201);
    const http::response again = send(post(key, second, type));
    EXPECT_EQ(again.status, again.replayed ? 201 : 422);
    return again.replayed;
  }

  std::int64_t effects() { return db.number("SELECT count(*) FROM effects"); }

  idem::test::database db;
  idem::client client{db.conninfo()};
  http::options settings;
  http::response answer{.status = 201};
};

TEST_F(Http, ReplaysStatusHeadersAndBytesButNoCookies) {
  const http::fields kept{{"Zeta", "1"}, {"Link", "b"},       {"alpha", ""},
                          {"Link", "a"}, {"ETag", "\"x\\\""}, {"Odd", "\xe9\t%41\0\"headers\": "s}};
  for (const std::string &body : {""s, "{ \"a\" :1 }"s, "\0\xff"s}) {
    answer = {402, kept, body};
    answer.headers.emplace(answer.headers.begin() + 1, "set-COOKIE", "session=secret");
    const http::request request = post(idem::test::unique_name("key"));
    EXPECT_THAT(send(request), testing::FieldsAre(402, answer.headers, body, false));
    EXPECT_THAT(send(request), testing::FieldsAre(402, kept, body, true));
  }
  EXPECT_EQ(effects(), 3);
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.record r WHERE r::text LIKE '%secret%'"), 0);
}

TEST_F(Http, AKeyIsTheSameQuotedOrBare) {
  EXPECT_FALSE(send(post(R"(a\b=)")).replayed);
  for (const char *same : {R"("a\\b=")", " \t\"a\\\\b=\" ", R"("a\\b=";v=1)"}) {
    EXPECT_TRUE(send(post(same)).replayed) << same;
  }
  EXPECT_EQ(send(post(R"("a \"b\", c")")).status, 201);
  EXPECT_EQ(send(post(std::string(1024, 'k'))).status, 201);
}

TEST_F(Http, RefusesBadKeysAndLargeRequestsWithoutTheDatabase) {
  idem::test::proxy network{db.at()};
  client = idem::client{network.conninfo()};
  const int round_trips = network.round_trips();
  for (const std::string &key :
       {""s, " "s, R"("")"s, R"("open)"s, R"("a\b")"s, R"("a\)"s, "a b"s, R"("a", "b")"s,
        R"("a";v, "b")"s, "a,b"s, R"("a"b)"s, "é"s, "a\0b"s, "a\r\nb"s, std::string(1025, 'k')}) {
    EXPECT_EQ(send(post(key)).status, 400) << key;
  }
  http::request request = post("k");
  request.headers.push_back(request.headers.front());
  EXPECT_EQ(send(request).status, 400);
  EXPECT_EQ(send(post("k", std::string(http::body_limit + 1, ' '))).status, 413);
  const std::string long_target(100'000, '/');
  request = post("k");
  request.target = long_target;
  EXPECT_EQ(send(request).status, 414);

  request.headers.clear();
  settings.documentation = "https://example.com/keys";
  const http::response missing = send(request);
  EXPECT_THAT(missing.headers, Contains(Pair("Content-Type", "application/problem+json")));
  EXPECT_EQ(db.value("SELECT $1::jsonb ->> 'type', $1 -> 'status'", {missing.body}),
            "https://example.com/keys|400");
  EXPECT_EQ(network.round_trips(), round_trips);
}

TEST_F(Http, TheMethodTargetAndCallerCount) {
  EXPECT_EQ(send(post("k")).status, 201);
  for (const std::string_view target : {"/refund"sv, "/pay?x=1"sv, "/p\xff\0\""sv}) {
    http::request elsewhere = post("k");
    elsewhere.target = target;
    EXPECT_EQ(send(elsewhere).status, 422);
  }
  http::request other = post("k");
  other.method = "PATCH";
  EXPECT_EQ(send(other).status, 422);
  other = post("k");
  other.caller = "bob";
  EXPECT_THAT(send(other), testing::FieldsAre(201, testing::_, testing::_, false));
  other.caller = "";
  EXPECT_THROW(send(other), std::invalid_argument);
}

TEST_F(Http, JsonIsComparedByValue) {
  EXPECT_TRUE(repeats(R"({"a":1,"b":"é,\"]"})", R"( {"b":"\u00e9,\"]", "a":1.0} )"));
  EXPECT_TRUE(repeats("[1,2]", "[1, 2]", "Application/Merge-Patch+JSON ; charset=utf-8"));
  EXPECT_FALSE(repeats("[1,2]", "[2,1]"));
  EXPECT_FALSE(repeats("9007199254740993", "9007199254740992"));
  EXPECT_FALSE(repeats("1.10", "1.1", "text/plain"));
  EXPECT_FALSE(repeats("", "null"));
}

TEST_F(Http, ARetryMustAgreeOnWhetherItsBodyIsJson) {
  EXPECT_EQ(send(post("json")).status, 201);
  EXPECT_EQ(send(post("json", "{}", "text/plain")).status, 422);
  EXPECT_TRUE(send(post("json", "{}", "application/ld+json")).replayed);
  EXPECT_EQ(send(post("text", "{}", "text/plain")).status, 201);
  EXPECT_EQ(send(post("text")).status, 422);
  EXPECT_TRUE(send(post("text", "{}", "text/html")).replayed);
}

TEST_F(Http, ABodyThatJsonbRefusesIsComparedAsBytes) {
  for (const std::string &body :
       {""s, "{oops}"s, "[1"s, R"("\u0000")"s, R"("\ud800")"s, "\"\xff\""s, "\"a\0b\""s,
        "\x89PNG\0\1"s, "1e999999999"s, "\xef\xbb\xbf{}"s, R"(1,"target":"/other")"s, "1}"s,
        std::string(200'000, '[') + std::string(200'000, ']')}) {
    SCOPED_TRACE(body.substr(0, 30));
    EXPECT_TRUE(repeats(body, body));
    EXPECT_FALSE(repeats(body, body + ' '));
  }
  const std::string largest(http::body_limit, '\xff');
  EXPECT_EQ(send(post("largest", largest)).status, 201);
}

TEST_F(Http, WhatInvitesARetryIsRolledBackAndNotStored) {
  for (const int status : {500, 503, 408, 425, 429}) {
    answer = {status, {{"Retry-After", "7"}}, "later"};
    EXPECT_THAT(send(post("k")), testing::FieldsAre(status, answer.headers, "later", false));
  }
  EXPECT_EQ(effects(), 0);
  answer = {};
  EXPECT_EQ(send(post("k")).status, 200);
  EXPECT_EQ(effects(), 1);
}

TEST_F(Http, TheHandlersOwnDataErrorIsNotTakenForABadBody) {
  int calls = 0;
  const auto divide = [&](auto &tx) {
    ++calls;
    tx.exec("SELECT 1 / 0");
    return answer;
  };
  EXPECT_THROW((void)http::run(client, post("k"), divide), pqxx::data_exception);
  EXPECT_EQ(calls, 1);
}

TEST_F(Http, TheHandlersRefusalsAboutAnotherKeyPassThrough) {
  const auto nothing = [](auto &) {};
  client.run({.scope = "s", .key = "used", .request = "1"}, nothing);
  db.exec("SELECT idem_claim('s', 'held')");
  const auto expect_through = [&]<class Error>(std::type_identity<Error>, const auto &fail) {
    const auto handle = [&](auto &) {
      fail();
      return answer;
    };
    const auto in_step = [&](idem::steps &steps) {
      steps.transact("a", [&](auto &) { fail(); });
      return answer;
    };
    EXPECT_THROW((void)http::run(client, post("k"), handle), Error);
    EXPECT_THROW((void)http::run_steps(client, post("k"), in_step), Error);
  };
  expect_through(std::type_identity<idem::mismatch>{},
                 [&] { client.run({.scope = "s", .key = "used", .request = "2"}, nothing); });
  expect_through(std::type_identity<idem::in_progress>{},
                 [&] { client.run({.scope = "s", .key = "held"}, nothing); });
  expect_through(std::type_identity<idem::claim_not_held>{},
                 [&] { client.transact([](auto &tx) { idem::complete(tx, "s", "free", {}); }); });
  expect_through(std::type_identity<idem::claim_not_held>{}, [&] {
    const std::string key = idem::test::unique_name("lost");
    client.run_steps({.scope = "s", .key = key},
                     [&](auto &) { db.exec("SELECT idem_release('s', $1, 1)", {key}); });
  });
}

TEST_F(Http, AnAttemptThatWasTakenOverGets409) {
  // It finds out at a checkpoint, before a call, or at the completion.
  for (const std::string next : {"transact", "call", "nothing"}) {
    const auto stall = [&](idem::steps &steps) {
      db.exec("UPDATE idem.record SET lease_until = now() WHERE status = 'o'");
      EXPECT_EQ(http::run_steps(client, post(next), [&](auto &) { return answer; }).status, 201);
      if (next == "transact") {
        steps.transact("a", [](auto &) {});
      } else if (next == "call") {
        steps.call("a", [](auto &) {});
      }
      return answer;
    };
    EXPECT_EQ(http::run_steps(client, post(next), stall).status, 409) << next;
  }
}

TEST_F(Http, ARepeatDuringTheFirstGets409) {
  std::string key;
  const auto repeat_meanwhile = [&](auto &) {
    const http::response conflict = send(post(key));
    EXPECT_EQ(conflict.status, 409);
    EXPECT_THAT(conflict.headers, Contains(Pair("Retry-After", testing::AnyOf("1", "5"))));
    return answer;
  };
  key = "one-transaction";
  EXPECT_EQ(http::run(client, post(key), repeat_meanwhile).status, 201);
  key = "steps";
  EXPECT_EQ(http::run_steps(client, post(key), repeat_meanwhile).status, 201);
}

TEST_F(Http, StepsKeepTheirProgressAcrossA5xxForASweeper) {
  const auto handle = [&](idem::steps &steps) {
    steps.transact("write", [](auto &tx) { tx.exec("INSERT INTO effects DEFAULT VALUES"); });
    return http::response{answer.status, {{"Location", "/7"}}, steps.input()};
  };
  const http::request request = post("k", "{not json}");
  answer.status = 502;
  EXPECT_EQ(http::run_steps(client, request, handle, {}, "input").status, 502);
  answer.status = 201;
  const auto listed = client.transact([](auto &tx) { return idem::abandoned_requests(tx); });
  EXPECT_EQ(http::finish_abandoned(client, listed.at(0), handle).value().status, 201);
  EXPECT_THAT(http::run_steps(client, request, handle),
              testing::FieldsAre(201, Contains(Pair("Location", "/7")), "input", true));
  EXPECT_EQ(effects(), 1);
}

}  // namespace
