#include "purge/worker.hpp"

#include "purge/sweep.hpp"
#include "purge/turns.hpp"
#include "store/records/record_table.hpp"
#include "store/traffic.hpp"

extern "C" {
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/lock.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

PGDLLEXPORT void idem_purge_main(Datum database);
}

namespace idem::purge {
namespace {

bool auto_purge = true;

void launch_worker() {
  BackgroundWorker worker{};
  worker.bgw_flags = BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION;
  worker.bgw_start_time = BgWorkerStart_RecoveryFinished;
  worker.bgw_restart_time = BGW_NEVER_RESTART;
  worker.bgw_main_arg = ObjectIdGetDatum(MyDatabaseId);
  strlcpy(worker.bgw_library_name, "idem", sizeof worker.bgw_library_name);
  strlcpy(worker.bgw_function_name, "idem_purge_main", sizeof worker.bgw_function_name);
  strlcpy(worker.bgw_name, "idem purge", sizeof worker.bgw_name);
  strlcpy(worker.bgw_type, "idem purge", sizeof worker.bgw_type);
  if (!RegisterDynamicBackgroundWorker(&worker, nullptr)) {
    ereport(LOG, errmsg("could not start the idem purge: no background worker slot is free"),
            errhint("Raise max_worker_processes, or call idem_purge() on a schedule."));
  }
}

void launch_if_due(XactEvent event, void * /*argument*/) {
  if (!store::had_traffic || (event != XACT_EVENT_COMMIT && event != XACT_EVENT_PREPARE)) {
    return;
  }
  store::had_traffic = false;
  if (auto_purge && IsUnderPostmaster && MyBackendType != B_BG_WORKER && !RecoveryInProgress() &&
      take_purge_turn(now())) {
    launch_worker();
  }
}

// DROP DATABASE, and CREATE DATABASE from this one, hold this lock while they wait for us to leave.
bool is_database_wanted() {
  LOCKTAG tag;
  SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
  int holders = 0;
  GetLockConflicts(&tag, RowExclusiveLock, &holders);
  return holders > 0;
}

// The database's own defaults could keep the worker from writing, or make it wait for ever.
void override_settings() {
  for (const auto &[name, value] : {std::pair{"default_transaction_read_only", "off"},
                                    {"default_transaction_isolation", "read committed"},
                                    {"synchronous_commit", "off"},
                                    {"lock_timeout", "2s"},
                                    {"search_path", "pg_catalog"}}) {
    SetConfigOption(name, value, PGC_SUSET, PGC_S_OVERRIDE);
  }
}

void run_worker(Oid database) {
  pqsignal(SIGTERM, die);
  BackgroundWorkerUnblockSignals();
  BackgroundWorkerInitializeConnectionByOid(database, InvalidOid, 0);
  override_settings();
  pgstat_report_activity(STATE_RUNNING, "removing expired rows");
  Sweep sweep;
  for (bool more = true; more;) {
    CHECK_FOR_INTERRUPTS();
    SetCurrentStatementStartTimestamp();
    StartTransactionCommand();
    PushActiveSnapshot(GetTransactionSnapshot());
    more = !is_database_wanted() && store::has_record_table() && sweep.next_batch();
    PopActiveSnapshot();
    CommitTransactionCommand();
    extend_purge_turn();
    pgstat_report_stat(false);
  }
  // Otherwise the count of dead rows would arrive after the vacuum, and call for another.
  pgstat_report_stat(true);
  pgstat_report_activity(STATE_RUNNING, "vacuuming");
  StartTransactionCommand();
  if (!is_database_wanted()) {
    sweep.vacuum();
  }
  CommitTransactionCommand();
}

}  // namespace

void start_purging_on_traffic() {
  DefineCustomBoolVariable("idem.auto_purge", "Lets traffic start the purge of expired rows.",
                           nullptr, &auto_purge, true, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  RegisterXactCallback(launch_if_due, nullptr);
}

}  // namespace idem::purge

void idem_purge_main(Datum database) {
  idem::purge::run_worker(DatumGetObjectId(database));
}
