#include "store/table.hpp"

#include "base/compat.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/held_locks.hpp"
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

Relation open_held_index(Oid index, LOCKMODE mode) {
  hold_lock(index, mode);
  return index_open(index, NoLock);
}

HeapTuple form_tuple(Relation relation, std::span<const Value> columns) {
  Columns row{columns};
  return heap_form_tuple(RelationGetDescr(relation), row.values.data(), row.nulls.data());
}

TupleTableSlot *slot_with(Relation relation, std::span<const Value> columns) {
  TupleTableSlot *slot = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsHeapTuple);
  return ExecStoreHeapTuple(form_tuple(relation, columns), slot, true);
}

bool covers(const PlainIndex &index, std::span<const Value> columns) {
  const Value first = columns[index.first_column - 1];
  return index.coverage == Coverage::all ||
         (!first.isnull &&
          (index.coverage == Coverage::not_null || DatumGetTimestampTz(first.value) != DT_NOEND));
}

}  // namespace

Table::Table(TableSpec &spec, Access access)
    : spec_{&spec}, lock_mode_{access == Access::write ? RowExclusiveLock : AccessShareLock} {
  if (access == Access::write && XactReadOnly) {
    require_writable(psprintf("write to %s.%s", kSchema, spec.name));
  }
  note_traffic();
  relation_ = open_checked(spec, lock_mode_);
  if (spec.cache.form == Form::distributed) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot use table \"%s.%s\"", kSchema, spec.name),
            errdetail("Citus manages it, so it is not a plain, local table."),
            errhint("Run SELECT undistribute_table('%s.%s').", kSchema, spec.name));
  }
  direct_ = spec.cache.form == Form::plain;
  if (direct_) {
    indexes_ = spec.cache.indexes;
  } else {
    compose_queries(spec, RelationGetDescr(relation_));
  }
}

void Table::close() {
  for (const PlainIndex &index : indexes_.all()) {
    if (index.relation != nullptr) {
      index_close(index.relation, NoLock);
    }
  }
  relation_close(relation_, NoLock);
  if (wrote_) {
    CommandCounterIncrement();
  }
}

Relation Table::open_index(size_t index) const {
  return open_held_index(spec_->cache.index_ids[index], lock_mode_);
}

void Table::read(HeapTuple tuple, std::span<Value> columns) const {
  Columns row{{}};
  heap_deform_tuple(tuple, RelationGetDescr(relation_), row.values.data(), row.nulls.data());
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i] = {row.values[i], row.nulls[i]};
  }
}

void Table::add_index_entries(std::span<const Value> columns, ItemPointerData row) {
  for (PlainIndex &index : indexes_.all()) {
    if (!covers(index, columns)) {
      continue;
    }
    if (index.relation == nullptr) {
      index.relation = open_held_index(index.id, RowExclusiveLock);
    }
    const FormData_pg_index &entry = *index.relation->rd_index;
    std::array<Datum, INDEX_MAX_KEYS> values{};
    std::array<bool, INDEX_MAX_KEYS> nulls{};
    for (int key = 0; key < entry.indnatts; ++key) {
      values[key] = columns[entry.indkey.values[key] - 1].value;
      nulls[key] = columns[entry.indkey.values[key] - 1].isnull;
    }
    // A b-tree does not look at the IndexInfo.
    index_insert(index.relation, values.data(), nulls.data(), &row, relation_,
                 entry.indisunique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, nullptr);
  }
}

void Table::insert(std::span<const Value> columns) {
  wrote_ = true;
  if (!direct_) {
    write_one_row(*spec_, spec_->cache.insert, columns);
    return;
  }
  HeapTuple tuple = form_tuple(relation_, columns);
  simple_heap_insert(relation_, tuple);
  add_index_entries(columns, tuple->t_self);
  heap_freetuple(tuple);
}

// One WAL record and one lock on the page serve all the rows that fit there.
void Table::insert_all(std::span<const Value> rows) {
  const size_t width = spec_->column_types.size();
  const size_t count = rows.size() / width;
  const auto row = [&](size_t number) { return rows.subspan(number * width, width); };
  if (!direct_ || count == 1) {
    for (size_t i = 0; i < count; ++i) {
      insert(row(i));
    }
    return;
  }
  wrote_ = true;
  auto **slots = static_cast<TupleTableSlot **>(palloc(count * sizeof(TupleTableSlot *)));
  for (size_t i = 0; i < count; ++i) {
    slots[i] = slot_with(relation_, row(i));
  }
  table_multi_insert(relation_, slots, static_cast<int>(count), GetCurrentCommandId(true), 0,
                     nullptr);
  for (size_t i = 0; i < count; ++i) {
    add_index_entries(row(i), slots[i]->tts_tid);
    ExecDropSingleTupleTableSlot(slots[i]);
  }
  pfree(slots);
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
  TupleTableSlot *slot = slot_with(relation_, columns);
  const bool updated = compat::update_tuple(relation_, &row, slot, needs_index_entries) == TM_Ok;
  if (updated && needs_index_entries) {
    add_index_entries(columns, slot->tts_tid);
  }
  ExecDropSingleTupleTableSlot(slot);
  return updated;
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
