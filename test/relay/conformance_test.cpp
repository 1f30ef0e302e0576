// What every sink must do, from idem_emit to the far side.

#include <random>

#include "far_side.hpp"

namespace idem::test {
namespace {

class EverySink : public with_outbox, public testing::WithParamInterface<std::string> {
 protected:
  /// Runs a relay until no event is left.
  std::vector<message> deliver_all(const std::string &settings = "") {
    const relay_process relay{as_relay(), far->route() + settings};
    wait_for_backlog(0);
    return far->received(relay);
  }

  std::unique_ptr<far_side> far = far_side::make(GetParam());
};

class EveryRemoteSink : public EverySink {
 protected:
  remote_side &remote = dynamic_cast<remote_side &>(*far);
};

TEST_P(EverySink, DeliversEachEventAsItWasEmitted) {
  const std::string odd_text = "é \"quoted\" \\ \t\r\n\x01 100% '); --";
  const auto first = emit({.payload = R"({"amount":  10})",
                           .key = odd_text,
                           .headers = R"({"trace": "a b", "count": 1e400})"});
  emit({.payload = odd_text, .key = odd_text});
  emit({.payload = "", .key = odd_text});
  db.exec("SELECT idem_emit('orders', '\\x00ff0a22'::bytea, $1)", {odd_text});
  const auto keyless = emit({"no key"});

  auto all = deliver_all();

  ASSERT_EQ(all.size(), 5);
  std::stable_partition(all.begin(), all.end(),
                        [](const auto &one) { return one.key.has_value(); });
  EXPECT_THAT(payloads_of(all), ElementsAre(R"({"amount":  10})", odd_text, "",
                                            std::string{"\0\xff\n\"", 4}, "no key"));
  EXPECT_EQ(all[0].id, first);
  EXPECT_EQ(all[0].topic, "orders");
  EXPECT_EQ(all[0].key, odd_text);
  EXPECT_EQ(all[0].headers["trace"], "a b");
  EXPECT_EQ(all[0].headers["count"], '1' + std::string(400, '0'));
  EXPECT_EQ(all[4].id, keyless);
  EXPECT_EQ(all[4].key, std::nullopt);
}

TEST_P(EverySink, KeepsTheOrderOfEachKeyAndRepeatsNothing) {
  emit_series(0, 1000, 25);
  const auto all = deliver_all("batch_size = 64");
  EXPECT_EQ(count_first_deliveries(all), 1000);
  EXPECT_EQ(all.size(), 1000);
}

TEST_P(EverySink, DeliversTheLargestPayload) {
  db.exec("SELECT idem_emit('orders', repeat('0123456789abcdef', 1024 * 1024))");
  const auto all = deliver_all();
  ASSERT_EQ(all.size(), 1);
  EXPECT_EQ(all[0].payload.size(), 16 << 20);
  EXPECT_TRUE(all[0].payload.ends_with("f0123456789abcdef"));
}

TEST_P(EveryRemoteSink, AFailedEventHoldsBackItsOwnKeyAndNothingElse) {
  auto [poison, error, settings] = remote.refused();
  poison.key = "a";
  emit({"before", "a"});
  const auto failing = emit(poison);
  emit({"behind", "a"});
  emit({"beside", "b"});

  const relay_process relay{as_relay(), far->route() + settings};
  EXPECT_THAT(wait_for_failure(failing), HasSubstr(error));
  emit({"further behind", "a"});
  emit({"later", "b"});
  wait_for_backlog(3);

  EXPECT_THAT(payloads_of(far->received(relay)), UnorderedElementsAre("before", "beside", "later"));
  EXPECT_EQ(db.value("SELECT held_back, (SELECT sum(attempts) FROM idem.events WHERE id <> $1) "
                     "FROM idem.events WHERE id = $1",
                     {failing}),
            "2|0");
  for (const auto &secret : remote.secrets()) {
    EXPECT_THAT(relay.errors(), Not(HasSubstr(secret)));
  }
}

TEST_P(EveryRemoteSink, AnOutageLosesNothingAndKillsNothing) {
  relay_process relay{as_relay(), far->route() + "timeout = '1500ms'"};
  emit_series(0, 10, 10);
  wait_for_backlog(0);

  remote.set_down(true);
  emit_series(10, 100, 10);
  db.wait_for("SELECT count(*) > 0 FROM idem.events WHERE last_error IS NOT NULL");
  EXPECT_EQ(db.value("SELECT count(*), count(*) FILTER (WHERE status = 'dead') FROM idem.events"),
            "90|0");
  EXPECT_EQ(db.number("SELECT count(rejected_since) FROM idem.parked_event"), 0)
      << "an outage counts towards the 3 days after which an event is dead";

  remote.set_down(false);
  wait_for_backlog(0);
  EXPECT_EQ(count_first_deliveries(far->received(relay)), 100);
  for (const auto &secret : remote.secrets()) {
    EXPECT_THAT(relay.errors(), Not(HasSubstr(secret)));
  }
}

TEST_P(EveryRemoteSink, ThreeRelaysKilledAtRandomLoseNothingAndKeepOrder) {
  const auto total = setting("IDEM_TEST_RELAY_EVENTS", 1600);
  constexpr int per_kill = 200;
  std::mt19937 random{static_cast<unsigned>(setting("IDEM_TEST_SEED", 1))};
  const auto config = far->route() + "lease = '300ms'\nbatch_size = 50";
  std::array<std::optional<relay_process>, 3> relays;
  for (auto &relay : relays) {
    relay.emplace(as_relay(), config);
  }

  for (std::int64_t emitted = 0; emitted < total; emitted += per_kill) {
    emit_series(emitted, std::min(emitted + per_kill, total), 40);
    std::this_thread::sleep_for(std::chrono::microseconds{random() % 10'000});
    relays.at(random() % relays.size()).emplace(as_relay(), config);
    // Or the kills would be over long before the work.
    db.wait_for("SELECT count(*) <= $1 FROM idem.events", {std::to_string(3 * per_kill)});
  }
  wait_for_backlog(0);

  const auto all = far->received(*relays.front());
  EXPECT_EQ(count_first_deliveries(all), total);
  if (GetParam() == "postgresql") {
    EXPECT_EQ(all.size(), total) << "an effect happened twice";
  }
  std::cout << "repeats: " << std::ssize(all) - total << '\n';
}

std::string sink_name(const testing::TestParamInfo<std::string> &info) {
  return info.param;
}

INSTANTIATE_TEST_SUITE_P(, EverySink,
                         testing::Values("http", "amqp", "kafka", "postgresql", "stdout"),
                         sink_name);
INSTANTIATE_TEST_SUITE_P(, EveryRemoteSink, testing::Values("http", "amqp", "kafka", "postgresql"),
                         sink_name);

}  // namespace
}  // namespace idem::test
