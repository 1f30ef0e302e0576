// What stops the relay at start, and what it says.

#include "fixture.hpp"

namespace idem::test {
namespace {

finished_command check_file(const std::string &content) {
  return run_idem({"relay", "--check", "--config", write_scratch_file("config", content)});
}

void expect_refusal(const finished_command &result, const std::string &words) {
  EXPECT_EQ(result.status, 2) << words;
  EXPECT_THAT(result.errors, HasSubstr(words));
  EXPECT_THAT(result.errors, Not(HasSubstr("hunter")));
}

TEST(Config, AFileFromWindowsReadsLikeAnyOther) {
  const auto result = check_file(
      "\xef\xbb\xbf# routes\r\nmetrics = '[::1]:9464'\r\n[[route]]\r\nname = \"é\"\r\n"
      "topics = [\"a.*\", \"b\",]\r\nto = \"HTTPS://u:hunter@localhost:8443/hunter\"\r\n"
      "timeout = \"1.5 min\"\r\n[[route]]\r\nto = 'kafka://u:hunter,2@localhost:1,[::1]:2/all'\r\n"
      "[origins]\r\nshop = 'host=localhost dbname=shop password=hunter'");
  EXPECT_EQ(result.errors, "");
  EXPECT_EQ(result.output,
            "route é: a.* b to https://localhost:8443\n"
            "route 2: * to kafka://localhost:1,[::1]:2\n"
            "origin shop: postgresql://localhost/shop\n"
            "metrics: ::1 port 9464\n");
}

TEST(Config, AWrongFileIsRefusedWithTheLineAndTheCause) {
  const auto hook = [](const std::string &line) { return route_to("http://localhost", line); };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "route: missing"},
      {"[route]\nto = 'stdout:'", ":1: route: each route starts with [[route]]"},
      {"[[routes]]\nto = 'stdout:'", ":1: routes: unknown section"},
      {"\n[[route]]\nurl = 'stdout:'", ":2: to: missing"},
      {"metric = 1\n" + hook(""), ":1: metric: unknown setting"},
      {"metrics = 'localhost'\n" + hook(""), ":1: metrics: \"localhost\" is not PORT"},
      {"database = 'postgre://u:hunter@h'\n" + hook(""), ":1: database: invalid connection string"},
      {"[origins]\nshop = ''", ":2: origins.shop: is empty"},
      {hook("secret = whsec_hunter"), ":3: Error while parsing value"},
      {hook("secret = 'hunter'"), ":3: secret: must be whsec_"},
      {hook("secret = '${IDEM_TEST_UNSET}'"), ":3: secret: environment variable IDEM_TEST_UNSET"},
      {hook("topic = 'a'"), ":3: topic: unknown setting"},
      {hook("exchange = 'a'"), ":3: exchange: unknown setting; a route to http://localhost takes"},
      {hook("topics = 'a, b'"), ":3: topics: \"a, b\" can match no topic"},
      {hook("topics = []"), ":3: topics: the list is empty"},
      {hook("timeout = 30"), ":3: timeout: \"30\" is not a duration"},
      {hook("lease = '-1s'"), ":3: lease: \"-1s\" is not a duration"},
      {hook("concurrency = 0"), ":3: concurrency: \"0\" is not a whole number"},
      {hook("ca_file = '/nonexistent'"), ":3: ca_file: cannot read"},
      {hook(R"(headers.A = "hunter\n")"), ":3: headers.A: not a valid HTTP header"},
      {hook("topics = 'a.*'") + hook("topics = 'a.b'"), ":6: topics: route \"1\" already takes"},
      {route_to("kafka://localhost", "properties.acks = 1"), ":3: properties.acks: cannot be"},
      {route_to("kafka://localhost", "properties.lingr = 1"), ":3: properties.lingr: No such"},
      {route_to("postgresql://localhost/db"), ":1: handler: missing"}};
  for (const auto &[content, words] : cases) {
    expect_refusal(check_file(content), words);
  }
}

TEST(Config, AWrongUrlIsRefusedWithoutItsPassword) {
  for (const auto *url :
       {"localhost:80/hunter", "ftp://u:hunter@localhost", "http://", "http:///hunter",
        "http://u:hunter@localhost:99999", "http://local host/hunter", "stdout:hunter",
        "amqp://u:a@hunter@localhost", "amqp://u:1/hunter@localhost", "amqp://u:1?hunter@localhost",
        "kafka://u:hunter@localhost:1,localhost:x", "kafka://u:1/hunter@localhost",
        "postgresql://u:hunter%@localhost", "postgresql://u:hunter/2@localhost",
        "postgresql://u:a@hunter@localhost", "postgresql://u:1/hunter@localhost",
        "postgresql://u:hunter@[::1"}) {
    SCOPED_TRACE(url);
    expect_refusal(check_file(route_to(url, "handler = 'f'")), ":2: to: ");
  }
}

TEST(Config, NoPartOfAnUnescapedPasswordIsTakenForTheHost) {
  for (const auto *url : {"https://u:a@hunter/b@localhost/a", "https://u:a@hunter?b@localhost",
                          "https://u:a@hunter#b@localhost", "https://hunter:4821/b@localhost/a",
                          "https://hunter:/b@localhost", "amqp://u:a@hunter/b@localhost",
                          "kafka://u:a@hunter,b/c@localhost", "kafka://u:1,hunter/c@localhost"}) {
    SCOPED_TRACE(url);
    expect_refusal(run_idem({"relay", "--check", "--to", url}), "percent escape");
  }
  for (const auto *url :
       {"postgresql://u:a@hunter/b@localhost/shop", "postgresql://u:a?b@hunter/c@localhost",
        "postgresql://localhost?password=a@hunter", "postgres:/u:hunter@localhost/shop",
        "postgresql:u:hunter@localhost/shop"}) {
    SCOPED_TRACE(url);
    expect_refusal(run_idem({"relay", "--check", "--to", url, "--handler", "f"}), "@ as %40");
    expect_refusal(run_idem({"relay", "--check", "--to", "stdout:", "-d", url}), "@ as %40");
  }
  expect_refusal(run_idem({"status", "-d", "postgres:/u:hunter@localhost/shop"}), "@ as %40");
}

TEST(Config, AnAtSignThatIsNoPasswordsIsAccepted) {
  const auto result =
      check_file(route_to("https://localhost/@team?to=a:b@c", "topics = 'a'") +
                 route_to("https://[::1]/@team", "topics = 'b'") +
                 route_to("https://u:a%40b@localhost:1/%40team", "topics = 'c'") +
                 "[origins]\na = 'postgresql://localhost/a%40b?user=me@there'\nb = 'a@b'");
  EXPECT_EQ(result.output,
            "route 1: a to https://localhost\n"
            "route 2: b to https://[::1]\n"
            "route 3: c to https://localhost:1\n"
            "origin a: postgresql://localhost/a@b\n"
            "origin b: postgresql:///a@b\n");
}

TEST(Config, WrongArgumentsAreRefused) {
  expect_refusal(run_idem({}), "name a command");
  expect_refusal(run_idem({"relay"}), "--to URL or --config FILE");
  expect_refusal(run_idem({"relay", "amqp://u:hunter@localhost"}), "must follow --to");
  expect_refusal(run_idem({"relay", "--config", "/nonexistent"}), "No such file");
  expect_refusal(run_idem({"relay", "--to", "stdout:", "--set", "lease"}), "NAME=VALUE");
  expect_refusal(run_idem({"status", "-d", "postgresql://u:hunter%@localhost"}), "invalid");
  expect_refusal(run_idem({"events", "retry"}), "their ids, or --topic");
}

using Start = with_outbox;

TEST_F(Start, ADatabaseThatCannotBeUsedIsAnError) {
  const std::vector<std::pair<endpoint, std::string>> cases{
      {db.at().via(free_port()), "Connection refused"},
      {cluster::shared().at("postgres"), "extension \"idem\" is not installed"},
      {db.at().as(db.make_role("app")), "idem_grant"}};
  for (const auto &[source, words] : cases) {
    const auto result = run_idem({"relay", "-d", source.conninfo(), "--to", "stdout:"});
    EXPECT_EQ(result.status, 3);
    EXPECT_THAT(result.errors, HasSubstr(words));
  }
}

TEST_F(Start, FlagsAloneMakeARoute) {
  emit({.payload = "taken", .topic = "a.1"});
  emit({.payload = "left", .topic = "b"});
  const process relay{idem_command({"relay", "-d", as_relay().conninfo(), "--to",
                                    "stdout:", "--topic", "a.*", "--set", "batch_size=1"})};
  wait_for_backlog(1);
  EXPECT_THAT(relay.output(), HasSubstr(R"("topic":"a.1","key":null,"payload":"taken",)"));
}

TEST(Config, TheExampleInTheManualIsValid) {
  const auto page = read_file(IDEM_SOURCE_DIR "/docs/relay.md");
  const auto start = page.find('\n', page.find("```toml"));
  auto line = idem_command(
      {"relay", "--check", "--config",
       write_scratch_file("config", page.substr(start, page.find("```", start) - start))});
  line.insert(line.begin() + 1, {"MQ_PASSWORD=x", std::string{"BILLING_SECRET="} + webhook_secret});
  EXPECT_THAT(output_of(line), HasSubstr("route billing: payment.* refund.* to https://"));
}

}  // namespace
}  // namespace idem::test
