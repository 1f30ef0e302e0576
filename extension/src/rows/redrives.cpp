#include "rows/redrives.hpp"

#include "base/attempt.hpp"
#include "base/privileges.hpp"
#include "rows/announcements.hpp"
#include "rows/identity.hpp"
#include "rows/spelling.hpp"

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
}

namespace idem::rows {
namespace {

bool is_in_state(const Redrive &redrive, const TriggerRow &row) {
  const char *state =
      row.tuple != nullptr ? state_name(*redrive.column, row[*redrive.column]) : nullptr;
  return state != nullptr && strcmp(state, redrive.state) == 0 && row.is_live();
}

// All that a row's announcement and its identity are written with, but for the row's values.
Digest naming_of(const Table &table, const Redrive &redrive) {
  Hasher hasher;
  hasher.add_text(table.root_name).add_text(redrive.column->name);
  for (const Column *column : identity_columns(table)) {
    hasher.add_text(column->name);
  }
  for (const std::string_view spelling : spellings_of(identity_columns(table))) {
    hasher.add_text(spelling);
  }
  return hasher.finish();
}

void start_redriving(const Redrive &redrive, const TriggerRow &row) {
  outbox::schedule_repeating(
      {digest_of(redrive.id), digest_of(identity_of_row(row)), naming_of(row.table, redrive)},
      message_about(row, *redrive.column, redrive.topic,
                    {json_member("state", json_string(redrive.state))}),
      redrive.after);
}

// While such a key is being shifted, two rows have one identity, and one would cancel the other.
void refuse_deferrable_key(const Table &table) {
  if (identity_index(key_giver(table)).is_deferrable) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot redrive the rows of table %s, whose key is deferrable", table.name),
            errhint("Give it a primary key that is NOT DEFERRABLE."));
  }
}

const Redrive *find_redrive(const Table &table, std::string_view id) {
  const auto found = std::find_if(table.redrives.begin(), table.redrives.end(),
                                  [&](const Redrive &redrive) { return redrive.id == id; });
  return found == table.redrives.end() ? nullptr : &*found;
}

// Reads the table directly: row security must not hide a row, nor run its code as the caller.
void start_with_stored_rows(Relation relation, std::string_view id) {
  const Table &table = describe(RelationGetRelid(relation));
  const Redrive *redrive = find_redrive(table, id);
  if (redrive == nullptr || relation->rd_rel->relkind != RELKIND_RELATION) {
    return;
  }
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  TupleTableSlot *slot = table_slot_create(relation, nullptr);
  TableScanDesc scan = table_beginscan(relation, snapshot, 0, nullptr);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem redrive", ALLOCSET_DEFAULT_SIZES);
  while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
    CHECK_FOR_INTERRUPTS();
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    const TriggerRow row{table, RelationGetDescr(relation),
                         ExecFetchSlotHeapTuple(slot, false, nullptr)};
    if (is_in_state(*redrive, row)) {
      start_redriving(*redrive, row);
    }
    MemoryContextSwitchTo(caller);
    MemoryContextReset(scratch);
  }
  MemoryContextDelete(scratch);
  table_endscan(scan);
  ExecDropSingleTupleTableSlot(slot);
  UnregisterSnapshot(snapshot);
}

}  // namespace

void follow_redrives(const TriggerRow &before, const TriggerRow &after) {
  for (const Redrive &redrive : after.table.redrives) {
    // The old row may be of another partition, whose columns are in another order.
    const Redrive *earlier = find_redrive(before.table, redrive.id);
    const bool was = earlier != nullptr && is_in_state(*earlier, before);
    const bool is = is_in_state(redrive, after);
    if (was && is && identity_of_row(before) == identity_of_row(after)) {
      continue;
    }
    if (was) {
      require(Level::app, after.table.root_owner);
      outbox::cancel_repeating(digest_of(redrive.id), digest_of(identity_of_row(before)));
    }
    if (is) {
      start_redriving(redrive, after);
    }
  }
}

void restart_redrive(Oid table, std::string_view id) {
  const Table &named = lock_and_describe(table);
  if (find_redrive(named, id) == nullptr) {
    return;
  }
  require(Level::app, named.root_owner);
  refuse_deferrable_key(named);
  LockRelationOid(named.root, ShareRowExclusiveLock);
  const List *tables = find_all_inheritors(named.root, ShareRowExclusiveLock, nullptr);
  stop_redrive(id);
  for (int i = 0; i < list_length(tables); ++i) {
    Relation relation = table_open(list_nth_oid(tables, i), NoLock);
    start_with_stored_rows(relation, id);
    table_close(relation, NoLock);
  }
}

// A migration may be between two primary keys, with nothing fit to stand in, and will come by
// again.
void rename_redriven_rows(const Table &table, KeyValues values) {
  if (table.unique_indexes.empty() ||
      (identity_index(table).is_deferrable && !identity_index(table).is_primary)) {
    return;
  }
  refuse_deferrable_key(table);
  const auto restart_outdated = [&] {
    for (const Redrive &redrive : table.redrives) {
      if (values == KeyValues::changed ||
          outbox::repeats_under_other_naming(digest_of(redrive.id), naming_of(table, redrive))) {
        restart_redrive(table.oid, redrive.id);
      }
    }
  };
  const auto is_null_in_key = [](const ErrorData &error) {
    return error.sqlerrcode == ERRCODE_NULL_VALUE_NOT_ALLOWED;
  };
  if (attempt(restart_outdated, is_null_in_key) != nullptr) {
    ereport(WARNING, errmsg("the redrives of table %s have no key to name its rows by", table.name),
            errhint("Add a primary key to the table."));
  }
}

void stop_redrive(std::string_view id) {
  outbox::cancel_all_repeating(digest_of(id));
}

}  // namespace idem::rows
