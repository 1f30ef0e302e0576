#include "store/events/parked_table.hpp"

extern "C" {
#include "access/htup_details.h"
}

namespace idem::store {
namespace {
namespace parked_row {

enum Column : size_t {
  ready_at = event_row::kTypes.size(),
  due_at,
  receipt,
  rejected_since,
  check_at,
  pause,
  attempts,
  schedule,
  last_error,
  origin,
};

constexpr std::array<Oid, origin + 1> kTypes{
    INT8OID,        TIMESTAMPTZOID, UUIDOID,        TEXTOID,        TEXTOID, TEXTOID,
    BYTEAOID,       JSONBOID,       TIMESTAMPTZOID, TIMESTAMPTZOID, INT8OID, TIMESTAMPTZOID,
    TIMESTAMPTZOID, INT8OID,        INT4OID,        UUIDOID,        TEXTOID, TEXTOID};
using Row = std::array<Value, kTypes.size()>;

Value from_number(std::optional<int64> number) {
  return number ? value_of(Int64GetDatum(*number)) : kNull;
}

std::optional<int64> to_number(Value value) {
  return value.isnull ? std::nullopt : std::optional{DatumGetInt64(value.value)};
}

Row from_event(const ParkedEvent &event) {
  Row row;
  const event_row::Row start = event_row::from_event(event);
  std::copy(start.begin(), start.end(), row.begin());
  row[ready_at] = from_number(event.ready_at);
  row[due_at] = from_number(event.due_at);
  row[receipt] = from_number(event.receipt);
  row[rejected_since] = from_number(event.rejected_since);
  row[check_at] = from_number(event.check_at);
  row[pause] = event.schedule ? from_number(event.pause) : kNull;
  row[attempts] = value_of(Int32GetDatum(event.attempts));
  row[schedule] = event.schedule ? value_of(event.schedule->datum()) : kNull;
  row[last_error] = event.last_error;
  row[origin] = event.origin;
  return row;
}

ParkedEvent to_event(const Row &row) {
  ParkedEvent event{event_row::to_event(row)};
  event.ready_at = DatumGetTimestampTz(row[ready_at].value);
  event.due_at = to_number(row[due_at]);
  event.receipt = to_number(row[receipt]);
  event.rejected_since = to_number(row[rejected_since]);
  event.check_at = to_number(row[check_at]);
  event.pause = to_number(row[pause]).value_or(0);
  event.attempts = DatumGetInt32(row[attempts].value);
  if (!row[schedule].isnull) {
    event.schedule = Digest::from_datum(row[schedule].value);
  }
  event.last_error = row[last_error];
  event.origin = row[origin];
  return event;
}

}  // namespace parked_row

TableSpec parked_spec{
    "parked_event",
    parked_row::kTypes,
    {"parked_event_pkey", "parked_event_due_idx", "parked_event_key_idx",
     "parked_event_receipt_idx", "parked_event_check_idx", "parked_event_schedule_idx"}};

}  // namespace

ParkedTable::ParkedTable(Access access) : table_{parked_spec, access} {}

void ParkedTable::close() {
  if (key_scan_) {
    key_scan_->end();
  }
  table_.close();
}

Pass ParkedTable::pass_due(std::string_view topic, TimestampTz time) const {
  return {table_, by_due, topic, time};
}

void ParkedTable::add_topics(Array<std::string_view> &topics) const {
  store::add_topics(table_, by_due, topics);
}

Block ParkedTable::block_on(Value topic, std::string_view key) {
  if (!key_scan_) {
    Scan any{table_, by_key};
    has_keys_ = any.seek({}).next_entry();
    any.end();
    key_scan_.emplace(table_, by_key);
  }
  if (!has_keys_) {
    return Block::none;
  }
  key_scan_->seek({text_is(1, text_value(key)), text_is(2, topic)});
  while (const Sighted *row = key_scan_->next()) {
    if (!TransactionIdIsValid(row->pending_writer) && !read(row->tuple).is_prepared()) {
      const bool may_go = row->is_changing || TransactionIdIsCurrentTransactionId(
                                                  HeapTupleHeaderGetXmin(row->tuple->t_data));
      return may_go ? Block::for_now : Block::until_freed;
    }
  }
  return Block::none;
}

Array<ParkedEvent> ParkedTable::copies(Index index,
                                       std::initializer_list<ScanKeyData> conditions) const {
  Array<ParkedEvent> events;
  visit(table_, index, conditions, [&](HeapTuple tuple) {
    if (!read(tuple).is_prepared()) {
      events.add(read(heap_copytuple(tuple)));
    }
  });
  return events;
}

Array<ParkedEvent> ParkedTable::of_key(Value topic, Value key) const {
  return copies(by_key, {text_is(1, key), text_is(2, topic)});
}

Array<ParkedEvent> ParkedTable::of_schedule(const Digest &schedule) const {
  return copies(by_schedule, {uuid_is(1, schedule.datum())});
}

ParkedEvent ParkedTable::read(HeapTuple tuple) const {
  parked_row::Row row;
  table_.read(tuple, row);
  ParkedEvent event = parked_row::to_event(row);
  event.row = tuple->t_self;
  return event;
}

std::optional<ParkedEvent> ParkedTable::lock(Index index, const ScanKeyData &match) {
  HeapTuple tuple = lock_latest(table_, index, match);
  return tuple == nullptr ? std::nullopt : std::optional{read(tuple)};
}

std::optional<ParkedEvent> ParkedTable::lock_by_id(const Digest &id) {
  return lock(by_id, uuid_is(1, id.datum()));
}

std::optional<ParkedEvent> ParkedTable::lock_by_receipt(int64 receipt) {
  return lock(by_receipt, number_is(1, receipt));
}

bool ParkedTable::try_lock(const ParkedEvent &event) {
  return table_.lock(event.row, LockTupleExclusive, LockWaitSkip);
}

void ParkedTable::insert(const ParkedEvent &event) {
  table_.insert(parked_row::from_event(event));
  note_entry(table_, event.due_at.value_or(DT_NOEND));
}

void ParkedTable::update(const ParkedEvent &event) {
  table_.update(event.row, parked_row::from_event(event));
  note_entry(table_, event.due_at.value_or(DT_NOEND));
}

void ParkedTable::remove(const ParkedEvent &event) {
  const uint64 hash = event.key_hash();
  table_.remove(event.row);
  if (hash != kNoKey) {
    note_key_freed(hash);
  }
}

}  // namespace idem::store
