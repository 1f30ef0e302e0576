// Failover to a synchronous standby.
#include "torture/faults.hpp"

namespace idem::test::torture {
namespace {

/// Returns once every commit that was or will be acknowledged is on the standby.
std::unique_ptr<cluster> add_synchronous_standby(stage &system) {
  // NOLINTNEXTLINE(modernize-make-unique): a cluster cannot be moved.
  std::unique_ptr<cluster> standby{new cluster{system.primary().make_standby()}};
  session db{system.direct()};
  db.exec("ALTER SYSTEM SET synchronous_standby_names = '" + standby->name() + "'");
  db.exec("SELECT pg_reload_conf()");
  db.wait_for("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'");
  // The checkpointer is what puts the setting in force, and a backend reads it between statements.
  db.exec("CHECKPOINT");
  db.wait_for(
      std::string{"SELECT count(*) = 0 FROM pg_stat_activity WHERE state = 'active' AND "
                  "backend_type = 'client backend' AND query_start < pg_conf_load_time()"});
  db.exec("INSERT INTO journal VALUES (0)");
  return standby;
}

void promote(stage &system, std::unique_ptr<cluster> standby) {
  standby->promote();
  system.fail_over_to(std::move(standby));
}

}  // namespace

bool fail_over(stage &system, dice &random) {
  std::unique_ptr<cluster> standby = add_synchronous_standby(system);
  linger(random, std::chrono::milliseconds{500});
  system.primary().crash();
  promote(system, std::move(standby));
  return true;
}

/// A commit whose wait is cancelled shows on the primary, and the failover then loses it. Whoever
/// repeats its keys or fetches its events meanwhile must not be told that it happened.
bool fail_over_after_cancelled_commits(stage &system, dice &random) {
  std::unique_ptr<cluster> standby = add_synchronous_standby(system);
  standby->crash();
  session db{system.direct()};
  const std::string cancel_waits =
      "SELECT count(pg_cancel_backend(pid)) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
  for (int round = 0; round < 60; ++round) {
    db.wait_for(cancel_waits);
    linger(random, std::chrono::milliseconds{16});
  }
  system.primary().crash();
  standby->start();
  promote(system, std::move(standby));
  return true;
}

}  // namespace idem::test::torture
