#include "bench/load.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <random>
#include <stdexcept>
#include <utility>

namespace idem::bench {
namespace {

using load_clock = std::chrono::steady_clock;

std::mt19937_64 &generator() {
  thread_local std::mt19937_64 bits{std::random_device{}()};
  return bits;
}

/// A line of pgbench's log starts: client, transaction, microseconds.
std::vector<double> read_pgbench_latencies(const std::filesystem::path &directory) {
  std::vector<double> milliseconds;
  for (const auto &entry : std::filesystem::directory_iterator{directory}) {
    std::ifstream log{entry.path()};
    for (double client = 0, transaction = 0, time = 0; log >> client >> transaction >> time;) {
      milliseconds.push_back(time / 1000);
      log.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
  }
  return milliseconds;
}

sample run_pgbench(const test::endpoint &to, const std::filesystem::path &script, int clients,
                   std::int64_t transactions_each) {
  const std::filesystem::path logs = test::scratch_path("pgbench_logs");
  std::filesystem::create_directory(logs);
  const std::string output = test::output_of(
      {"pgbench", "--no-vacuum", "--protocol=prepared", "--random-seed=rand",
       "--client=" + std::to_string(clients), "--jobs=" + std::to_string(std::min(clients, 2)),
       "--transactions=" + std::to_string(transactions_each), "--file=" + script.string(), "--log",
       "--log-prefix=" + (logs / "log").string(), to.conninfo()});
  const std::string label = "tps = ";
  const sample result{.value = std::stod(output.substr(output.find(label)).substr(label.size())),
                      .p99_ms = percentile(read_pgbench_latencies(logs), 0.99)};
  std::filesystem::remove_all(logs);
  return result;
}

}  // namespace

measure rate_of(std::function<void(int)> operation, int clients) {
  return [operation = std::move(operation), clients](seconds length) {
    std::vector<std::vector<double>> latencies(clients);
    const auto start = load_clock::now();
    test::in_parallel(clients, [&](int client) {
      auto before = load_clock::now();
      do {
        operation(client);
        const auto after = load_clock::now();
        latencies[client].push_back(1000 * seconds{after - before}.count());
        before = after;
      } while (before - start < length);
    });
    const seconds elapsed = load_clock::now() - start;
    std::vector<double> all;
    for (const std::vector<double> &each : latencies) {
      all.insert(all.end(), each.begin(), each.end());
    }
    return sample{static_cast<double>(all.size()) / elapsed.count(), percentile(all, 0.99)};
  };
}

measure pgbench(const test::endpoint &to, const std::string &script, int clients) {
  // pgbench's own time limit is in whole seconds, so each round is sized by the rate of the last.
  auto last_rate = std::make_shared<double>(100.0 * clients);
  return [=, file = test::write_scratch_file("pgbench", script + '\n')](seconds length) {
    const double transactions = std::ceil(*last_rate * length.count() / clients);
    const sample result = run_pgbench(to, file, clients, static_cast<std::int64_t>(transactions));
    *last_rate = result.value;
    return result;
  };
}

measure mean_of(std::function<double()> timed) {
  return [timed = std::move(timed)](seconds length) {
    const auto start = load_clock::now();
    double total = 0;
    int count = 0;
    do {
      total += timed();
      ++count;
    } while (load_clock::now() - start < length);
    return sample{total / count};
  };
}

double percentile(std::vector<double> values, double share) {
  if (values.empty()) {
    throw std::runtime_error{"nothing was measured"};
  }
  const auto rank = std::max(1.0, std::ceil(share * static_cast<double>(values.size())));
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  std::ranges::nth_element(values, place);
  return *place;
}

std::int64_t random_below(std::int64_t limit) {
  return std::uniform_int_distribution<std::int64_t>{0, limit - 1}(generator());
}

std::string random_uuid() {
  std::string uuid = "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx";
  std::uint64_t bits = 0;
  int used = 0;
  for (char &digit : uuid) {
    if (digit == 'x') {
      bits = used++ % 16 == 0 ? generator()() : bits >> 4;
      digit = "0123456789abcdef"[bits % 16];
    }
  }
  return uuid;
}

}  // namespace idem::bench
