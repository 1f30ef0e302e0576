// The relay: how fast it drains a backlog, how soon it delivers, and what it costs at rest.

#include <sys/stat.h>

#include <ctime>
#include <fstream>
#include <thread>

#include "bench/load.hpp"
#include "bench/relay_rivals.hpp"
#include "relay/peers/kafka_mock.hpp"
#include "relay/peers/rabbitmq.hpp"
#include "relay/peers/relay_process.hpp"
#include "relay/peers/webhook.hpp"

namespace idem::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using test::relay_process;
using test::route_to;

constexpr auto random_keys = "gen_random_uuid()::text";

/// Commits `count` events at once, and gives the rate at which a running relay removes them.
measure drain_rate(test::database &db, int count, const std::string &key = random_keys) {
  // From the end, which is found at once for as long as there is a backlog.
  const std::string last_event = test::unique_name("last_event");
  db.prepare(last_event, "SELECT FROM idem.event WHERE topic = $1 ORDER BY seq DESC LIMIT 1");
  return [&db, count, key, last_event](seconds) {
    db.exec("VACUUM (TRUNCATE false) idem.event, idem.event_lease");
    db.exec("SELECT count(idem_emit($1, $2::text, " + key + ")) FROM generate_series(1, $3::int) n",
            {relay_topic, relay_payload, std::to_string(count)});
    const auto start = steady_clock::now();
    for (auto now = start; now < start + 2min; now = steady_clock::now()) {
      if (db.run_prepared(last_event, {relay_topic}).empty()) {
        return sample{count / seconds{now - start}.count()};
      }
      std::this_thread::sleep_for(3ms);
    }
    throw std::runtime_error{"the relay does not drain the backlog"};
  };
}

void compare_with_library(context &bench, const std::string &sink, const std::string &route,
                          int count, const std::string &library, const measure &alone) {
  const relay_process relay{bench.role("relay"), route};
  bench.compare("relay to " + sink, per_second, drain_rate(bench.db(), count),
                {{library + " alone", alone, 0.8}});
}

seconds processor_time(const std::vector<pid_t> &processes) {
  seconds total{};
  for (const pid_t pid : processes) {
    clockid_t clock{};
    timespec used{};
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
      throw std::runtime_error{"cannot read a process's CPU time"};
    }
    total += std::chrono::seconds{used.tv_sec} + std::chrono::nanoseconds{used.tv_nsec};
  }
  return total;
}

const row relay_stdout{
    "relay_stdout", "draining a backlog to standard output, and memory", [](context &bench) {
      const relay_process relay{bench.role("relay"), route_to("stdout:"), "/dev/null"};
      bench.check("relay to stdout", per_second, drain_rate(bench.db(), 100'000), 200'000);
      bench.check("relay to stdout, 100 keys", per_second,
                  drain_rate(bench.db(), 50'000, "(n % 100)::text"), 200'000);
      const auto report_memory = [&](const std::string &what) {
        const double peak = static_cast<double>(relay.peak_memory()) / 1e6;
        bench.report({.what = what,
                      .ours = format_figure(peak, megabytes),
                      .rounds = {peak},
                      .in = megabytes,
                      .goal = 100});
      };
      report_memory("relay's peak memory, draining");
      bench.db().exec(
          "SELECT idem_emit('large', repeat('x', 16000000)) FROM generate_series(1, 20)");
      bench.db().wait_for("SELECT count(*) = 0 FROM idem.events");
      report_memory("relay's peak memory, 16 MB payloads");
    }};

const row relay_latency{
    "relay_latency", "from commit to standard output, and CPU at rest", [](context &bench) {
      const auto pipe = test::scratch_path("pipe");
      mkfifo(pipe.c_str(), S_IRUSR | S_IWUSR);
      const auto source = bench.role("relay");
      const relay_process relay{source, route_to("stdout:"), pipe};
      std::ifstream output{pipe};
      test::session writer{bench.role("app")};

      std::vector<double> p99s;
      bench.check(
          "commit to sink at 200 events/s, median", milliseconds_each,
          [&](seconds length) {
            std::vector<double> delays;
            const auto start = steady_clock::now();
            for (auto due = start; due < start + length; due += 5ms) {
              std::this_thread::sleep_until(due);
              writer.exec("SELECT idem_emit($1, $2::text, $3)",
                          {relay_topic, relay_payload, random_uuid()});
              const auto committed = steady_clock::now();
              if (std::string line; !std::getline(output, line)) {
                throw std::runtime_error{"the relay exited: " + relay.errors()};
              }
              delays.push_back(seconds{steady_clock::now() - committed} / 1ms);
            }
            p99s.push_back(percentile(delays, 0.99));
            return sample{percentile(delays, 0.5)};
          },
          1);
      p99s.erase(p99s.begin());  // the warm-up
      bench.report({.what = "commit to sink at 200 events/s, p99",
                    .ours = format_figure(median(p99s), milliseconds_each),
                    .rounds = p99s,
                    .in = milliseconds_each,
                    .goal = 5});

      std::vector<pid_t> processes{relay.pid()};
      for (const auto &pid :
           bench.db().rows("SELECT pid FROM pg_stat_activity WHERE usename = $1", {source.user})) {
        processes.push_back(std::stoi(pid));
      }
      bench.check(
          "idle relay and its backends, share of a core", {"%", false},
          [&](seconds) {
            constexpr auto one_fetch = 1s;
            const auto before = processor_time(processes);
            std::this_thread::sleep_for(one_fetch);
            return sample{100 * (processor_time(processes) - before) / one_fetch};
          },
          1);
    }};

const row relay_http{"relay_http", "draining a backlog to a webhook", [](context &bench) {
                       const test::webhook server;
                       constexpr int count = 12'000;
                       compare_with_library(bench, "a webhook", route_to(server.url()), count,
                                            "libcurl", curl_alone(server.url(), count));
                     }};

const row relay_rabbitmq{"relay_rabbitmq", "draining a backlog to RabbitMQ", [](context &bench) {
                           test::rabbit_queue queue;
                           queue.bind(relay_topic);
                           constexpr int count = 20'000;
                           compare_with_library(
                               bench, "RabbitMQ",
                               route_to(test::rabbitmq::url(test::rabbitmq::shared().port()),
                                        "exchange = '" + queue.name() + "'"),
                               count, "rabbitmq-c", rabbitmq_alone(queue.name(), count));
                         }};

const row relay_kafka{"relay_kafka", "draining a backlog to Kafka's mock", [](context &bench) {
                        const test::kafka_mock cluster{relay_topic};
                        constexpr int count = 50'000;
                        compare_with_library(bench, "Kafka (mock)", route_to(cluster.url()), count,
                                             "librdkafka", kafka_alone(cluster.brokers(), count));
                      }};

const row relay_postgres{
    "relay_postgres", "draining a backlog to another database", [](context &bench) {
      test::database far;
      const auto to = far.direct().on_tcp().as(far.make_role("app"));
      far.exec(
          "CREATE TABLE arrival (key text, payload jsonb);"
          "CREATE FUNCTION arrive(key text, payload jsonb) RETURNS void "
          "LANGUAGE plpgsql AS 'BEGIN INSERT INTO arrival VALUES (key, payload); END'");
      constexpr int count = 50'000;
      compare_with_library(bench, "PostgreSQL", route_to(to.url(), "handler = 'arrive'"), count,
                           "libpq", libpq_alone(to, count));
    }};

}  // namespace
}  // namespace idem::bench
