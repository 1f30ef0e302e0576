#include "store/table.hpp"

#include "base/compat.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/table_catalog.hpp"
#include "store/traffic.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "executor/executor.h"
}

namespace idem::store {
namespace {

// The SQL forms of the three writes, with the columns and then the row's ctid as parameters.
void compose_queries(TableSpec &spec, TupleDesc descriptor) {
  TableSpec::Cache &cache = spec.cache;
  if (cache.remove.sql != nullptr) {
    return;
  }
  const char *names = "";
  const char *parameters = "";
  for (int i = 0; i < descriptor->natts; ++i) {
    const char *comma = i == 0 ? "" : ", ";
    names = psprintf("%s%s%s", names, comma,
                     quote_identifier(NameStr(TupleDescAttr(descriptor, i)->attname)));
    parameters = psprintf("%s%s$%d", parameters, comma, i + 1);
    cache.insert.types[i] = cache.update.types[i] = spec.column_types[i];
  }
  cache.update.types[descriptor->natts] = cache.remove.types[0] = TIDOID;
  const char *table = quote_qualified_identifier(kSchema, spec.name);
  MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
  cache.insert.sql = psprintf("INSERT INTO %s VALUES (%s)", table, parameters);
  cache.update.sql = psprintf("UPDATE %s SET (%s) = ROW(%s) WHERE ctid = $%d", table, names,
                              parameters, descriptor->natts + 1);
  cache.remove.sql = psprintf("DELETE FROM %s WHERE ctid = $1", table);
  MemoryContextSwitchTo(caller);
}

void write_one_row(const TableSpec &spec, Query &query, std::span<const Value> parameters) {
  if (run(query, parameters).count != 1) {
    ereport(ERROR, errcode(ERRCODE_TRIGGERED_ACTION_EXCEPTION),
            errmsg("a trigger or rule suppressed a write to table \"%s.%s\"", kSchema, spec.name),
            errhint("Make the trigger return its row, or drop it."));
  }
}

}  // namespace

Table::Table(TableSpec &spec, Access access) : spec_{&spec} {
  if (access == Access::write && XactReadOnly) {
    require_writable(psprintf("write to %s.%s", kSchema, spec.name));
  }
  note_traffic();
  relation_ = open_checked(spec, access == Access::write ? RowExclusiveLock : AccessShareLock);
  if (spec.cache.form == Form::distributed) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot use table \"%s.%s\"", kSchema, spec.name),
            errdetail("Citus manages it, so it is not a plain, local table."),
            errhint("Run SELECT undistribute_table('%s.%s').", kSchema, spec.name));
  }
  direct_ = spec.cache.form == Form::plain;
  if (!direct_) {
    compose_queries(spec, RelationGetDescr(relation_));
  }
}

void Table::close() {
  if (slot_ != nullptr) {
    ExecDropSingleTupleTableSlot(slot_);
  }
  for (int i = 0; i < list_length(indexes_); ++i) {
    index_close(static_cast<Relation>(list_nth(indexes_, i)), NoLock);
  }
  list_free(indexes_);
  relation_close(relation_, NoLock);
  if (wrote_) {
    CommandCounterIncrement();
  }
}

SysScanDesc Table::scan(size_t index, std::span<ScanKeyData> keys, Snapshot snapshot) const {
  return systable_beginscan(relation_, spec_->cache.index_ids[index], true, snapshot,
                            static_cast<int>(keys.size()), keys.data());
}

void Table::read(HeapTuple tuple, std::span<Value> columns) const {
  Columns row{{}};
  heap_deform_tuple(tuple, RelationGetDescr(relation_), row.values.data(), row.nulls.data());
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i] = {row.values[i], row.nulls[i]};
  }
}

TupleTableSlot *Table::fill_slot(std::span<const Value> columns) {
  if (slot_ == nullptr) {
    slot_ = MakeSingleTupleTableSlot(RelationGetDescr(relation_), &TTSOpsVirtual);
  }
  ExecClearTuple(slot_);
  for (size_t i = 0; i < columns.size(); ++i) {
    slot_->tts_values[i] = columns[i].value;
    slot_->tts_isnull[i] = columns[i].isnull;
  }
  wrote_ = true;
  return ExecStoreVirtualTuple(slot_);
}

void Table::add_index_entries() {
  if (indexes_ == NIL) {
    List *ids = RelationGetIndexList(relation_);
    for (int i = 0; i < list_length(ids); ++i) {
      indexes_ = lappend(indexes_, index_open(list_nth_oid(ids, i), RowExclusiveLock));
    }
    list_free(ids);
  }
  for (int i = 0; i < list_length(indexes_); ++i) {
    auto *index = static_cast<Relation>(list_nth(indexes_, i));
    const FormData_pg_index &entry = *index->rd_index;
    // The only predicate that a plain table's index can have is "first column IS NOT NULL".
    if (!entry.indisready ||
        (slot_->tts_isnull[entry.indkey.values[0] - 1] &&
         !heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, nullptr))) {
      continue;
    }
    std::array<Datum, INDEX_MAX_KEYS> values{};
    std::array<bool, INDEX_MAX_KEYS> nulls{};
    for (int key = 0; key < entry.indnatts; ++key) {
      values[key] = slot_->tts_values[entry.indkey.values[key] - 1];
      nulls[key] = slot_->tts_isnull[entry.indkey.values[key] - 1];
    }
    // A b-tree does not look at the IndexInfo.
    index_insert(index, values.data(), nulls.data(), &slot_->tts_tid, relation_,
                 entry.indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, nullptr);
  }
}

void Table::insert(std::span<const Value> columns) {
  if (!direct_) {
    write_one_row(*spec_, spec_->cache.insert, columns);
    wrote_ = true;
    return;
  }
  simple_table_tuple_insert(relation_, fill_slot(columns));
  add_index_entries();
}

bool Table::lock(ItemPointerData row, LockTupleMode mode, LockWaitPolicy wait) {
  TupleTableSlot *slot = table_slot_create(relation_, nullptr);
  TM_FailureData failure;
  const TM_Result result =
      table_tuple_lock(relation_, &row, GetActiveSnapshot(), slot, GetCurrentCommandId(true), mode,
                       wait, TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure);
  ExecDropSingleTupleTableSlot(slot);
  return result == TM_Ok;
}

bool Table::update(ItemPointerData row, std::span<const Value> columns) {
  wrote_ = true;
  if (!direct_) {
    // Tells a row that is gone from one whose change a trigger is about to suppress.
    if (!lock(row, LockTupleNoKeyExclusive, LockWaitBlock)) {
      return false;
    }
    std::array<Value, Columns::kMax> parameters{};
    *std::copy(columns.begin(), columns.end(), parameters.begin()) =
        value_of(PointerGetDatum(&row));
    write_one_row(*spec_, spec_->cache.update, {parameters.data(), columns.size() + 1});
    return true;
  }
  CheckCmdReplicaIdentity(relation_, CMD_UPDATE);
  bool needs_index_entries = false;
  if (compat::update_tuple(relation_, &row, fill_slot(columns), needs_index_entries) != TM_Ok) {
    return false;
  }
  if (needs_index_entries) {
    add_index_entries();
  }
  return true;
}

bool Table::remove(ItemPointerData row, LockWaitPolicy wait) {
  wrote_ = true;
  if (!direct_) {
    if (!lock(row, LockTupleExclusive, wait)) {
      return false;
    }
    write_one_row(*spec_, spec_->cache.remove, std::array{value_of(PointerGetDatum(&row))});
    return true;
  }
  CheckCmdReplicaIdentity(relation_, CMD_DELETE);
  TM_FailureData failure;
  return table_tuple_delete(relation_, &row, GetCurrentCommandId(true), InvalidSnapshot,
                            InvalidSnapshot, wait == LockWaitBlock, &failure, false) == TM_Ok;
}

}  // namespace idem::store
