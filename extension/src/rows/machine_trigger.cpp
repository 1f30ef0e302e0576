// The trigger that binds every writer to a table's state machines. It runs after the write, so it
// sees what BEFORE triggers and ON CONFLICT made of the row.
#include "base/function.hpp"
#include "rows/announcements.hpp"
#include "rows/redrives.hpp"

extern "C" {
#include "access/tableam.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
}

namespace idem::rows {
namespace {

// An UPDATE that moves a row to another partition fires a delete trigger and then an insert
// trigger. The old row waits here between the two, where other statements' triggers may run.
struct MovedRow {
  TriggerRow row;
  TransactionId transaction;
  CommandId command;
  MemoryContext memory;
  MemoryContextCallback on_free;
  MovedRow *outer;
};

MovedRow *moved_rows = nullptr;

void unlist_moved_row(void *moved) {
  MovedRow **link = &moved_rows;
  while (*link != moved) {
    link = &(*link)->outer;
  }
  *link = (*link)->outer;
}

void keep_moved_row(const TriggerRow &row) {
  MemoryContext memory =
      AllocSetContextCreate(CurTransactionContext, "idem moved row", ALLOCSET_SMALL_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(memory);
  auto *moved = new (palloc(sizeof(MovedRow)))
      MovedRow{{row.table, CreateTupleDescCopyConstr(row.descriptor), heap_copytuple(row.tuple)},
               HeapTupleHeaderGetUpdateXid(row.tuple->t_data),
               HeapTupleHeaderGetCmax(row.tuple->t_data),
               memory,
               {},
               moved_rows};
  MemoryContextSwitchTo(caller);
  moved->on_free = {unlist_moved_row, moved, nullptr};
  MemoryContextRegisterResetCallback(memory, &moved->on_free);
  moved_rows = moved;
}

const MovedRow *find_moved_row(const TriggerRow &inserted) {
  HeapTupleHeader header = inserted.tuple->t_data;
  const MovedRow *moved = moved_rows;
  while (moved != nullptr && !(moved->row.table.root == inserted.table.root &&
                               moved->transaction == HeapTupleHeaderGetRawXmin(header) &&
                               moved->command == HeapTupleHeaderGetCmin(header))) {
    moved = moved->outer;
  }
  return moved;
}

[[noreturn]] void fail_state(const TriggerData &call, const Machine &machine, const char *problem,
                             const char *hint) {
  ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
          errmsg("column \"%s\" of table \"%s\" cannot %s", machine.column->name.data(),
                 RelationGetRelationName(call.tg_relation), problem),
          errhint("%s", hint), errtablecol(call.tg_relation, machine.column->number),
          err_generic_string(PG_DIAG_CONSTRAINT_NAME, "idem_machine"));
  pg_unreachable();
}

void check_start(const TriggerData &call, const Machine &machine, const TriggerRow &row) {
  const char *name = state_name(*machine.column, row[*machine.column]);
  if (const State *state = machine.find(name); state == nullptr || !state->is_initial) {
    fail_state(call, machine, psprintf("start in state %s", quote_state(name)),
               psprintf("The initial states are: %s.", machine.list_next(nullptr)));
  }
}

void check_move(const TriggerData &call, const Machine &machine, const TriggerRow &before,
                const TriggerRow &after) {
  const Column &column = *machine.column;
  const char *old_name = state_name(column, before[before.table.column(column.name)]);
  const char *new_name = state_name(column, after[column]);
  if (old_name == nullptr || new_name == nullptr ? old_name == new_name
                                                 : strcmp(old_name, new_name) == 0) {
    return;
  }
  const State *from = machine.find(old_name);
  if (old_name == nullptr || new_name == nullptr || from == nullptr ||
      !from->leads_to(machine.find(new_name))) {
    fail_state(call, machine,
               psprintf("go from state %s to %s", quote_state(old_name), quote_state(new_name)),
               from != nullptr
                   ? psprintf("The next states are: %s.", machine.list_next(from))
                   : "The machine lacks the row's state. Define it again with that state.");
  }
  if (machine.topic != nullptr) {
    announce_change(machine, before, after, old_name, new_name);
  }
}

// A trigger for an earlier row of the statement may have written this one again, and that later
// write has been followed already. The tuple is null if the row is gone.
TriggerRow as_it_stands(Relation relation, TriggerRow row) {
  if (row.tuple == nullptr || relation->rd_tableam == nullptr ||
      (row.tuple->t_data->t_infomask & HEAP_XMAX_INVALID) != 0) {
    return row;
  }
  ItemPointerData latest = row.tuple->t_self;
  TableScanDesc scan = table_beginscan_tid(relation, SnapshotSelf);
  table_tuple_get_latest_tid(scan, &latest);
  table_endscan(scan);
  TupleTableSlot *slot = table_slot_create(relation, nullptr);
  row.tuple = table_tuple_fetch_row_version(relation, &latest, SnapshotSelf, slot)
                  ? ExecCopySlotHeapTuple(slot)
                  : nullptr;
  ExecDropSingleTupleTableSlot(slot);
  return row;
}

void follow_write(const TriggerData &call, const TriggerRow &before, const TriggerRow &after) {
  for (const Machine &machine : after.table.machines) {
    if (before.tuple == nullptr) {
      check_start(call, machine, after);
    } else {
      check_move(call, machine, before, after);
    }
  }
  if (!after.table.redrives.empty()) {
    follow_redrives(before, as_it_stands(call.tg_relation, after));
  }
}

// A parallel pg_restore can make a partitioned table's triggers before it has loaded the
// partitions. Their rows are in any state, and their redrives are in the dump. Only the owner gets
// this pass, who could disable the trigger anyway.
bool is_being_restored(Relation relation) {
  return is_restoring() && relation->rd_rel->relispartition &&
         has_privs_of_role(GetUserId(), relation->rd_rel->relowner);
}

}  // namespace

IDEM_FUNCTION(idem_follow_machines) {
  const TriggerData &call = trigger_call(fcinfo, TRIGGER_EVENT_ROW | TRIGGER_EVENT_AFTER);
  const TriggerRow row = row_of(call, call.tg_trigtuple);
  const TriggerRow none{row.table, row.descriptor, nullptr};
  if (TRIGGER_FIRED_BY_UPDATE(call.tg_event)) {
    follow_write(call, row, {row.table, row.descriptor, call.tg_newtuple});
  } else if (TRIGGER_FIRED_BY_INSERT(call.tg_event)) {
    const MovedRow *moved = find_moved_row(row);
    if (moved != nullptr) {
      follow_write(call, moved->row, row);
      MemoryContextDelete(moved->memory);
    } else if (!is_being_restored(call.tg_relation)) {
      follow_write(call, none, row);
    }
  } else if (HeapTupleHeaderIndicatesMovedPartitions(row.tuple->t_data)) {
    keep_moved_row(row);
  } else {
    follow_redrives(row, none);
  }
  return PointerGetDatum(nullptr);
}

}  // namespace idem::rows
