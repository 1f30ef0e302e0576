#include "relay/relay.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include "errors.hpp"
#include "relay/monitor.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

constexpr int fatal_error_signal = SIGUSR1;

sigset_t mask_signals(int how, std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    sigaddset(&set, signal);
  }
  pthread_sigmask(how, &set, nullptr);
  return set;
}

/// Left alone, glibc learns to keep blocks as large as any payload it has seen, in each thread.
void return_large_blocks_to_the_system() {
#ifdef M_MMAP_THRESHOLD
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}

void drain_routes(std::list<route> &routes, std::chrono::milliseconds timeout) {
  const auto deadline = relay_clock::now() + timeout;
  for (auto &each : routes) {
    if (!each.wait_until_drained(deadline)) {
      log_warning(fmt::format("route {}: did not drain in time; its events will be sent again",
                              each.name()));
      each.abandon();
    }
  }
  const auto last_deadline = relay_clock::now() + std::chrono::seconds{2};
  for (auto &each : routes) {
    each.wait_until_drained(last_deadline);
  }
}

}  // namespace

std::vector<std::string> describe(const relay_config &config) {
  std::vector<std::string> lines;
  for (const auto &route : config.routes) {
    lines.push_back(fmt::format("route {}: {} to {}", route.name, join(route.topics, " "),
                                route.to.description));
  }
  for (const auto &[name, target] : config.origins) {
    lines.push_back(fmt::format("origin {}: {}", name, describe_database(target)));
  }
  if (config.metrics) {
    lines.push_back(fmt::format("metrics: {} port {}", config.metrics->host, config.metrics->port));
  }
  return lines;
}

void run_relay(const relay_config &config) {
  // A wrong database or a missing grant is an error now; later outages are waited out.
  database{config.database}.run("SELECT @idem@.idem_outbox_release('{}')");
  std::optional<monitor> metrics;
  if (config.metrics) {
    metrics.emplace(*config.metrics, config.database);
  }
  return_large_blocks_to_the_system();
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const auto awaited = mask_signals(SIG_BLOCK, {SIGTERM, SIGINT, fatal_error_signal});
  for (const auto &line : describe(config)) {
    log_info(line);
  }

  std::atomic<int> status = exit_ok;
  const auto on_fatal = [&](const std::string &cause) {
    log_error(cause);
    status = exit_attention;
    kill(getpid(), fatal_error_signal);
  };
  std::stop_source drain;
  std::list<route> routes;
  for (const auto &each : config.routes) {
    routes.emplace_back(config.database, each, drain.get_token(), on_fatal);
  }
  chore_figures figures{};
  std::vector<std::jthread> chores;
  chores.emplace_back([&] { report_strays(drain.get_token(), config, figures); });
  for (const auto &origin : config.origins) {
    chores.emplace_back(
        [&] { settle_half_messages(drain.get_token(), config, origin.first, figures); });
  }
  if (metrics) {
    metrics->serve(routes, figures);
  }

  int received = 0;
  sigwait(&awaited, &received);
  mask_signals(SIG_UNBLOCK, {SIGTERM, SIGINT});  // a second one ends the process at once
  drain.request_stop();
  log_info("stopping");
  drain_routes(routes, config.drain_timeout);
  std::uint64_t delivered = 0;
  for (const auto &each : routes) {
    delivered += each.figures().outcomes[static_cast<std::size_t>(outcome::delivered)];
  }
  log_info(fmt::format("stopped; events delivered: {}", delivered));
  // A thread that is stuck in a sink or a connection attempt cannot be joined.
  std::_Exit(status);
}

}  // namespace idem::cli
