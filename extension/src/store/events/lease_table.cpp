#include "store/events/lease_table.hpp"

extern "C" {
#include "utils/array.h"
}

namespace idem::store {
namespace {
namespace lease_row {

enum Column : size_t { id, taken_at, expires_at, topic, loans, seqs, key_hashes, attempts };

constexpr std::array<Oid, attempts + 1> kTypes{INT8OID,      TIMESTAMPTZOID, TIMESTAMPTZOID,
                                               TEXTOID,      BYTEAOID,       INT8ARRAYOID,
                                               INT8ARRAYOID, INT4ARRAYOID};
using Row = std::array<Value, kTypes.size()>;

}  // namespace lease_row

TableSpec lease_spec{
    "event_lease", lease_row::kTypes, {"event_lease_pkey", "event_lease_topic_idx"}};

template <typename Number>
Value array_of(std::span<const Number> numbers) {
  const size_t bytes = ARR_OVERHEAD_NONULLS(1) + numbers.size_bytes();
  auto *array = static_cast<ArrayType *>(palloc0(bytes));
  SET_VARSIZE(array, bytes);
  array->ndim = 1;
  array->elemtype = sizeof(Number) == sizeof(int64) ? INT8OID : INT4OID;
  ARR_DIMS(array)[0] = static_cast<int>(numbers.size());
  ARR_LBOUND(array)[0] = 1;
  memcpy(ARR_DATA_PTR(array), numbers.data(), numbers.size_bytes());
  return value_of(PointerGetDatum(array));
}

template <typename Number>
std::span<const Number> numbers_of(Value value, size_t count) {
  ArrayType *array = DatumGetArrayTypeP(value.value);
  if (VARSIZE(array) != ARR_OVERHEAD_NONULLS(1) + count * sizeof(Number)) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("a row of idem.event_lease has arrays of different lengths"),
            errhint("Delete that row. Its events stay queued, and are fetched again."));
  }
  return {reinterpret_cast<const Number *>(ARR_DATA_PTR(array)), count};
}

Value loans_value(const Lease &lease) {
  return text_value({reinterpret_cast<const char *>(lease.loans.data()), lease.loans.size()});
}

bool is_worth_keeping(const Lease &lease) {
  for (size_t place = 0; place < lease.loans.size(); ++place) {
    if (lease.remembers(place)) {
      return true;
    }
  }
  return false;
}

}  // namespace

LeaseTable::LeaseTable(Access access) : table_{lease_spec, access} {}

Lease LeaseTable::read(HeapTuple tuple) const {
  lease_row::Row row;
  table_.read(tuple, row);
  bytea *loans = DatumGetByteaPCopy(row[lease_row::loans].value);
  const size_t count = VARSIZE(loans) - VARHDRSZ;
  return {.id = DatumGetInt64(row[lease_row::id].value),
          .taken_at = DatumGetTimestampTz(row[lease_row::taken_at].value),
          .expires_at = DatumGetTimestampTz(row[lease_row::expires_at].value),
          .topic = row[lease_row::topic],
          .loans = {reinterpret_cast<Loan *>(VARDATA(loans)), count},
          .seqs = numbers_of<int64>(row[lease_row::seqs], count),
          .key_hashes = numbers_of<uint64>(row[lease_row::key_hashes], count),
          .attempts = numbers_of<int32>(row[lease_row::attempts], count),
          .tuple = tuple};
}

std::optional<Lease> LeaseTable::lock(int64 id) {
  HeapTuple tuple = lock_latest(table_, by_id, number_is(1, id));
  return tuple == nullptr ? std::nullopt : std::optional{read(tuple)};
}

bool LeaseTable::try_lock(const Lease &lease) {
  return table_.lock(lease.tuple->t_self, LockTupleExclusive, LockWaitSkip);
}

void LeaseTable::insert(const Lease &lease) {
  table_.insert(lease_row::Row{
      value_of(Int64GetDatum(lease.id)), value_of(TimestampTzGetDatum(lease.taken_at)),
      value_of(TimestampTzGetDatum(lease.expires_at)), lease.topic, loans_value(lease),
      array_of(lease.seqs), array_of(lease.key_hashes), array_of(lease.attempts)});
  note_entry(table_, lease.taken_at);
}

void LeaseTable::save(const Lease &lease) {
  if (!is_worth_keeping(lease)) {
    table_.remove(lease.tuple->t_self);
    return;
  }
  // Arrays that are stored out of line stay where they are.
  lease_row::Row row;
  table_.read(lease.tuple, row);
  row[lease_row::expires_at] = value_of(TimestampTzGetDatum(lease.expires_at));
  row[lease_row::loans] = loans_value(lease);
  table_.update(lease.tuple->t_self, row);
}

}  // namespace idem::store
