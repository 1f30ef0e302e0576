#include "torture/faults.hpp"

namespace idem::test::torture {
namespace {

using namespace std::chrono_literals;

void wait_until_serving(stage &system) {
  wait_until("the server accepts connections",
             [&] { return PQping(system.direct().conninfo().c_str()) == PQPING_OK; });
}

bool crash_server(stage &system, dice & /*random*/) {
  system.primary().crash();
  system.primary().start();
  return true;
}

/// The postmaster survives this, ends every other backend, and recovers.
bool crash_backend(stage &system, dice & /*random*/) {
  session victim{system.direct()};
  session witness{system.direct()};
  kill(PQbackendPID(victim.raw()), SIGKILL);
  wait_until("the server notices a crash", [&] { return witness.sqlstate("SELECT") != "00000"; });
  wait_until_serving(system);
  return true;
}

bool restart_with_prepared_transactions(stage &system, dice &random) {
  system.holds_prepared = true;
  session{system.direct()}.wait_for(
      "SELECT count(*) > 0 FROM pg_prepared_xacts WHERE prepared < now() - interval '100 ms'");
  if (random.one_in(2)) {
    system.primary().crash();
  } else {
    system.primary().stop();
  }
  system.primary().start();
  linger(random, 300ms);
  system.holds_prepared = false;
  session{system.direct()}.wait_for("SELECT count(*) < 8 FROM pg_prepared_xacts");
  return true;
}

void signal_busy_backends(stage &system, dice &random, const std::string &function, int count) {
  session db{system.direct()};
  const std::string signal_one = "SELECT " + function + "(pid) FROM (SELECT pid FROM " +
                                 "pg_stat_activity WHERE state = 'active' AND " + other_backends +
                                 " ORDER BY random() LIMIT 1) chosen";
  for (int sent = 0; sent < count; ++sent) {
    db.wait_for(signal_one);
    linger(random, 10ms);
  }
}

bool kill_backends(stage &system, dice &random) {
  signal_busy_backends(system, random, "pg_terminate_backend", 5);
  return true;
}

bool cancel_statements(stage &system, dice &random) {
  signal_busy_backends(system, random, "pg_cancel_backend", 20);
  return true;
}

proxy &either_network(stage &system, dice &random) {
  return random.one_in(3) ? system.consumer_network : system.network;
}

bool cut_connections(stage &system, dice &random) {
  proxy &network = either_network(system, random);
  network.refuse();
  network.cut();
  linger(random, 100ms);
  network.refuse(false);
  return true;
}

bool stall_connections(stage &system, dice &random) {
  proxy &network = either_network(system, random);
  network.stall();
  linger(random, 600ms);
  if (random.one_in(2)) {
    network.cut();
  }
  network.stall(false);
  return true;
}

/// Some COMMITs never arrive, some lose their reply, and one arrives after its client has gone.
bool cut_commits(stage &system, dice &random) {
  static constexpr std::array fates{fate::cut_after, fate::cut_before, fate::cut_after,
                                    fate::cut_after, fate::cut_before, fate::cut_and_hold};
  const auto next = std::make_shared<std::atomic<std::size_t>>(0);
  system.network.on_commit([next] { return *next < fates.size() ? fates[(*next)++] : fate::pass; });
  wait_until("clients commit", [&] { return *next == fates.size(); });
  linger(random, 200ms);
  system.network.release_commits();
  return true;
}

/// A relay that has died of itself is left for the checker to find.
template <class Harm>
bool harm_relay(stage &system, dice &random, Harm harm) {
  const int number = static_cast<int>(random.below(stage::relay_count));
  if (system.relay(number).is_running()) {
    harm(number);
  }
  return true;
}

bool kill_relay(stage &system, dice &random) {
  return harm_relay(system, random, [&](int number) { system.restart_relay(number); });
}

/// It wakes with events whose lease has passed to the other.
bool freeze_relay(stage &system, dice &random) {
  return harm_relay(system, random, [&](int number) {
    system.relay(number).signal(SIGSTOP);
    std::this_thread::sleep_for(1300ms);
    system.relay(number).signal(SIGCONT);
  });
}

}  // namespace

void linger(dice &random, std::chrono::milliseconds longest) {
  std::this_thread::sleep_for(longest / 2 +
                              std::chrono::milliseconds{random.below(longest.count() / 2)});
}

const std::vector<fault> &all_faults() {
  static const std::vector<fault> faults{
      {"server crash", 4, crash_server, {"08", "57P"}},
      {"backend crash", 2, crash_backend, {"08", "57P"}},
      // They may come to fill max_prepared_transactions.
      {"restart with prepared transactions",
       2,
       restart_with_prepared_transactions,
       {"08", "57P", "53200"}},
      {"killed backends", 5, kill_backends, {"08", "57P01"}},
      {"cancelled statements", 5, cancel_statements, {"08", "57014"}},
      {"cut connections", 4, cut_connections, {"08"}},
      {"stalled connections", 3, stall_connections, {"08"}},
      {"cut commits", 5, cut_commits, {"08"}},
      {"killed relay", 4, kill_relay, {}},
      {"frozen relay", 2, freeze_relay, {}},
      // Moving a table to the small disk takes a lock that can deadlock.
      {"full disk", 2, fill_disk, {"53100", "40P01"}},
      {"failover", 1, fail_over, {"08", "57P"}},
      {"failover after cancelled commits", 2, fail_over_after_cancelled_commits, {"08", "57"}},
  };
  return faults;
}

}  // namespace idem::test::torture
