#include "base/durability.hpp"

#include "base/compat.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"

extern "C" {
#include "access/transam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"
}

namespace idem {
namespace {

bool has_synchronous_standbys() {
  return SyncRepRequested() && SyncRepStandbyNames != nullptr && SyncRepStandbyNames[0] != '\0';
}

// Under the lock, because the server wakes the waiters before it says that no standby is required.
bool is_awaited(XLogRecPtr position) {
  const int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ? SYNC_REP_WAIT_WRITE
                                                                         : SYNC_REP_WAIT_FLUSH;
  LWLockAcquire(SyncRepLock, LW_SHARED);
  const bool awaited = compat::commits_wait_for_standbys() && WalSndCtl->lsn[mode] < position;
  LWLockRelease(SyncRepLock);
  return awaited;
}

// A synchronous commit's position is kept nowhere, so wait for all that is flushed.
void await_standbys() {
  const XLogRecPtr position = GetFlushRecPtr(nullptr);
  if (!is_awaited(position)) {
    return;
  }
  HOLD_INTERRUPTS();
  SyncRepWaitForLSN(position, false);
  RESUME_INTERRUPTS();
  CHECK_FOR_INTERRUPTS();
  // The wait swallows a cancel, which suits a commit that cannot be undone, but not an answer.
  if (is_awaited(position)) {
    ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
            errmsg("canceled the wait for a synchronous standby to receive an earlier commit"),
            errhint("Try again when the standby has caught up."));
  }
}

bool last_commit_is_awaited = false;

// By now the commit has waited, and the transaction's own settings are still in force.
void note_commit(XactEvent event, void * /*argument*/) {
  if (event == XACT_EVENT_COMMIT) {
    last_commit_is_awaited = TransactionIdIsValid(GetTopTransactionIdIfAny()) &&
                             has_synchronous_standbys() && is_awaited(XactLastCommitEnd);
  }
}

}  // namespace

void start_watching_commits() {
  RegisterXactCallback(note_commit, nullptr);
}

IDEM_FUNCTION(idem_check_commit) {
  if (std::exchange(last_commit_is_awaited, false)) {
    ereport(ERROR, errcode(ERRCODE_T_R_STATEMENT_COMPLETION_UNKNOWN),
            errmsg("the last commit has not reached a synchronous standby"),
            errdetail("Its wait was canceled, so a failover can still lose it."),
            errhint("Send the request again with the same key."));
  }
  PG_RETURN_VOID();
}

void await_durable(TransactionId committed) {
  if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF || RecoveryInProgress() ||
      TransactionIdIsCurrentTransactionId(committed)) {
    return;
  }
  // Set for asynchronous commits only; any other is flushed before it is visible.
  const XLogRecPtr commit = TransactionIdGetCommitLSN(committed);
  if (commit != InvalidXLogRecPtr) {
    XLogFlush(commit);
  }
  if (has_synchronous_standbys()) {
    await_standbys();
  }
}

void await_durable_at_commit() {
  if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF || RecoveryInProgress()) {
    return;
  }
  // A commit is synchronous only if its transaction has an id and has written WAL.
  static_cast<void>(GetTopTransactionId());
  if (XactLastRecEnd == InvalidXLogRecPtr) {
    char nothing = 0;
    XLogBeginInsert();
    XLogRegisterData(&nothing, sizeof nothing);
    XLogInsert(RM_XLOG_ID, XLOG_NOOP);
  }
}

void require_visible(TransactionId committed) {
  if (IsolationUsesXactSnapshot() && committed == kOtherNodesTransaction) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot build on an earlier transaction's work above READ COMMITTED on Citus"),
            errdetail("Each node has its own snapshot, which may not show that work."),
            errhint("Use READ COMMITTED for this transaction."));
  }
  if (IsolationUsesXactSnapshot() && !TransactionIdIsCurrentTransactionId(committed) &&
      XidInMVCCSnapshot(committed, GetTransactionSnapshot()) && !TransactionIdDidAbort(committed)) {
    fail_serialization("The key was written after this transaction took its snapshot.");
  }
}

}  // namespace idem
