// The example service as a process, with curl as its client.
#include <gmock/gmock.h>

#include <atomic>
#include <optional>

#include "payment_service/card_processor.hpp"
#include "support/support.hpp"

namespace {

using idem::test::command;
using idem::test::fate;
using testing::HasSubstr;
using testing::StartsWith;

class PaymentService : public testing::Test {
 protected:
  PaymentService() {
    idem::test::output_of(program({"setup"}));
    start();
  }

  command program(const command &arguments) const {
    command words{"env",
                  "PGHOST=127.0.0.1",
                  "PGPORT=" + std::to_string(network.port()),
                  "PGDATABASE=" + db.name(),
                  "PGUSER=" + db.at().user,
                  IDEM_PAYMENT_SERVICE};
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
  }

  void start() {
    service.emplace(program({"serve", std::to_string(port), std::to_string(processor.port())}));
    service_pid = service->pid();
    idem::test::wait_until_listening(*service, port);
  }

  /// Starts the service again, with the dead one's lease over.
  void recover() {
    ASSERT_EQ(service.value().wait(), 128 + SIGKILL);
    db.wait_for(
        "SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = current_database() "
        "AND pid <> pg_backend_pid() AND backend_type = 'client backend' AND state <> 'idle'");
    db.exec("UPDATE idem.record SET lease_until = now() WHERE status = 'o'");
    start();
  }

  /// The whole response as it was sent, or nothing.
  std::string curl(const std::string &path, command options) const {
    options.insert(options.begin(), {"curl", "--disable", "--silent", "--noproxy", "*", "--header",
                                     "Authorization: Bearer demo",
                                     "http://127.0.0.1:" + std::to_string(port) + path});
    idem::test::process client{options};
    client.wait();
    return client.output();
  }

  std::string new_body(const std::string &card = "visa") const {
    return R"({"cents": 500, "card": ")" + card + R"(", "token": ")" +
           curl("/tokens", {"--data", ""}) + "\"}";
  }

  std::string pay(const std::string &key, const std::string &body, command options = {}) const {
    options.insert(options.end(), {"--include", "--header", "Idempotency-Key: " + key, "--header",
                                   "Content-Type: application/json", "--data-binary", body});
    return curl("/payments", options);
  }

  /// A retry gives a payment, a second retry the same bytes, and the books have it once.
  void expect_paid(const std::string &key, const std::string &body) {
    const std::string count = std::to_string(++paid);
    const std::string response = pay(key, body);
    EXPECT_THAT(response, StartsWith("HTTP/1.1 201"));
    EXPECT_THAT(response, HasSubstr("\"ch_" + count + '"'));
    EXPECT_EQ(pay('"' + key + '"', body), response);
    EXPECT_EQ(processor.charges(), paid);
    EXPECT_EQ(db.value("SELECT count(*), count(DISTINCT charge), bool_and(state = 'paid'), "
                       "(SELECT balance / 500 FROM merchants) FROM payments"),
              count + '|' + count + "|t|" + count);
  }

  enum class mishap { none, kill_service, bad_gateway };

  idem::test::database db;
  idem::test::proxy network{db.at()};
  std::atomic<pid_t> service_pid = 0;
  std::atomic<mishap> after_next_charge = mishap::none;
  shop::card_processor processor{0, [this](httplib::Response &response) {
                                   const mishap next = after_next_charge.exchange(mishap::none);
                                   if (next == mishap::kill_service) {
                                     kill(service_pid, SIGKILL);
                                   } else if (next == mishap::bad_gateway) {
                                     response.status = 502;
                                   }
                                 }};
  const int port = idem::test::free_port();
  std::optional<idem::test::process> service;
  std::size_t paid = 0;
};

TEST_F(PaymentService, ChargesOnceWhenKilledOnEitherSideOfAnyCommit) {
  // Losing the commit of "charge" is dying between the processor's answer and its checkpoint.
  const std::array commits{"authenticate", "claim", "record", "charge", "settle", "complete"};
  for (std::size_t victim = 0; victim < commits.size(); ++victim) {
    for (const fate harm : {fate::cut_before, fate::cut_after}) {
      const std::string key =
          std::string{harm == fate::cut_before ? "before-" : "after-"} + commits.at(victim);
      SCOPED_TRACE(key);
      const std::string body = new_body();
      network.on_commit([&, seen = std::size_t{0}]() mutable {
        return seen++ == victim && kill(service_pid, SIGKILL) == 0 ? harm : fate::pass;
      });
      ASSERT_EQ(pay(key, body), "");
      recover();
      EXPECT_EQ(processor.charges(), paid + (victim >= 3 ? 1 : 0));
      network.on_commit([] { return fate::pass; });
      expect_paid(key, body);
    }
  }
}

TEST_F(PaymentService, ASweeperFinishesAPaymentKilledDuringTheCharge) {
  const std::string body = new_body();
  after_next_charge = mishap::kill_service;
  ASSERT_EQ(pay("k", body), "");
  recover();
  EXPECT_EQ(idem::test::output_of(program({"sweep", std::to_string(processor.port())})),
            "finished: 1");
  EXPECT_EQ(db.value("SELECT state FROM payments"), "paid");
  expect_paid("k", body);
}

TEST_F(PaymentService, CurlRetriesItsWayPastAFailedCharge) {
  const std::string body = new_body();
  after_next_charge = mishap::bad_gateway;
  const std::string tries = pay("k", body, {"--retry", "2"});
  EXPECT_THAT(tries, StartsWith("HTTP/1.1 503"));
  EXPECT_THAT(tries, testing::EndsWith(pay("k", body)));
  expect_paid("k", body);
}

TEST_F(PaymentService, ACrowdWithOneFormPaysOnce) {
  const std::string body = new_body();
  std::atomic<int> winning_key = -1;
  idem::test::in_parallel(8, [&](int client) {
    const std::string response = pay(std::to_string(client % 2), body);
    EXPECT_THAT(response, testing::ContainsRegex("^HTTP/1.1 (201|403|409)"));
    if (response.starts_with("HTTP/1.1 201")) {
      winning_key = client % 2;
    }
  });
  expect_paid(std::to_string(winning_key), body);
}

TEST_F(PaymentService, RefusalsChargeNothing) {
  const std::string body = new_body("stolen");
  const std::string oversized =
      '@' + idem::test::write_scratch_file("body", std::string(100'000, ' ')).string();
  EXPECT_THAT(pay("\"open", body), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(pay(std::string(3000, 'k'), body), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(pay("k", body, {"--header", "Idempotency-Key: j"}), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(pay("k", "{\xff"), StartsWith("HTTP/1.1 400"));
  EXPECT_THAT(pay("k", oversized), StartsWith("HTTP/1.1 413"));

  const std::string declined = pay("k", body);
  EXPECT_THAT(declined, StartsWith("HTTP/1.1 402"));
  EXPECT_EQ(pay("k", body), declined);
  EXPECT_THAT(pay("k", new_body()), StartsWith("HTTP/1.1 422"));
  EXPECT_EQ(db.value("SELECT state, balance FROM payments, merchants"), "declined|0");
  EXPECT_EQ(processor.charges(), 0);
}

}  // namespace
