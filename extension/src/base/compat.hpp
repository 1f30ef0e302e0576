// Everything that differs between PostgreSQL 15 and 18.
#pragma once

#include "base/server.hpp"

extern "C" {
#include "access/genam.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "replication/walsender_private.h"
#include "storage/lock.h"
#include "utils/acl.h"
}

#if PG_VERSION_NUM < 150000
#error "pg_idem needs PostgreSQL 15 or later"
#endif

namespace idem::compat {

inline bool can_execute(Oid function, Oid role) {
#if PG_VERSION_NUM >= 160000
  return object_aclcheck(ProcedureRelationId, function, role, ACL_EXECUTE) == ACLCHECK_OK;
#else
  return pg_proc_aclcheck(function, role, ACL_EXECUTE) == ACLCHECK_OK;
#endif
}

// In exactly that mode.
inline bool holds_lock(Oid table, LOCKMODE mode) {
  LOCKTAG tag;
  SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
#if PG_VERSION_NUM >= 170000
  return LockHeldByMe(&tag, mode, false);
#else
  return LockHeldByMe(&tag, mode);
#endif
}

// The status of any transaction before this one has been thrown away.
inline TransactionId oldest_known_transaction() {
#if PG_VERSION_NUM >= 170000
  return TransamVariables->oldestClogXid;
#else
  return ShmemVariableCache->oldestClogXid;
#endif
}

// The checkpointer puts synchronous_standby_names in force, a little after backends have read it.
inline bool commits_wait_for_standbys() {
  const volatile WalSndCtlData *senders = WalSndCtl;
#ifdef SYNC_STANDBY_DEFINED
  const bits8 status = senders->sync_standbys_status;
  return (status & SYNC_STANDBY_INIT) == 0 || (status & SYNC_STANDBY_DEFINED) != 0;
#else
  return senders->sync_standbys_defined;
#endif
}

// Waits for a concurrent writer. Sets `needs_index_entries` unless the update was heap-only.
inline TM_Result update_tuple(Relation relation, ItemPointer tid, TupleTableSlot *slot,
                              bool &needs_index_entries) {
  TM_FailureData failure;
  LockTupleMode lock_mode = LockTupleExclusive;
#if PG_VERSION_NUM >= 160000
  TU_UpdateIndexes indexes = TU_None;
#else
  bool indexes = false;
#endif
  const TM_Result result =
      table_tuple_update(relation, tid, slot, GetCurrentCommandId(true), InvalidSnapshot,
                         InvalidSnapshot, true, &failure, &lock_mode, &indexes);
  needs_index_entries = static_cast<bool>(indexes);
  return result;
}

inline IndexScanDesc begin_index_scan(Relation table, Relation index, Snapshot snapshot, int keys) {
#if PG_VERSION_NUM >= 180000
  return index_beginscan(table, index, snapshot, nullptr, keys, 0);
#else
  return index_beginscan(table, index, snapshot, keys, 0);
#endif
}

// Calls `visit` on the children of an expression or a query, until it returns true.
inline bool any_child(Node *node, bool (*visit)(Node *, void *), void *context) {
#if PG_VERSION_NUM >= 160000
  const auto walker = visit;
#else
  const auto walker = reinterpret_cast<bool (*)()>(reinterpret_cast<void (*)()>(visit));
#endif
  return IsA(node, Query) ? query_tree_walker(reinterpret_cast<Query *>(node), walker, context, 0)
                          : expression_tree_walker(node, walker, context);
}

}  // namespace idem::compat
