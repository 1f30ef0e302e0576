// Requests through the C++ client.
#include "bench/load.hpp"
#include "bench/request_rivals.hpp"

namespace idem::bench {
namespace {

void compare_new_keys(context &bench) {
  const test::endpoint app = bench.role();
  create_request_tables(bench.db());
  const redis_server redis;
  bench.compare(
      "`client::run`, new keys", per_second, new_keys(with_client_run(app)),
      {{"unprotected", new_keys(unprotected(app)), 0.9},
       {"Redis token", new_keys(with_redis_token(app, redis)), 1.2},
       {"hand-written", new_keys(hand_written(app)), 1.45},
       {"library", new_keys(like_a_library(app, key_commit::begin_and_commit)), 2.4},
       {"library, key in autocommit", new_keys(like_a_library(app, key_commit::autocommit)), 2.4}});
}

void compare_replays(context &bench) {
  const test::endpoint app = bench.role();
  create_request_tables(bench.db());
  const redis_server redis;
  bench.compare("`client::run`, replays", per_second, replays(with_client_run(app)),
                {{"hand-written", replays(hand_written(app)), 2},
                 {"Redis token", replays(with_redis_token(app, redis))}});
}

void compare_with_delay(context &bench) {
  test::proxy network{bench.role()};
  create_request_tables(bench.db());
  network.delay(std::chrono::milliseconds{1});
  bench.compare("`client::run`, 1 ms of network delay", per_second,
                new_keys(with_client_run(network.at())),
                {{"unprotected", new_keys(unprotected(network.at())), 0.97}});
}

const row new_keys_row{"run-new", "client::run with new keys", compare_new_keys};
const row replays_row{"run-replay", "client::run with repeated keys", compare_replays};
const row delay_row{"run-delay", "client::run over a slow network", compare_with_delay};

}  // namespace
}  // namespace idem::bench
