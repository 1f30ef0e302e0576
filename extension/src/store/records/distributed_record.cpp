#include "store/records/distributed_record.hpp"

#include "base/compat.hpp"
#include "base/durability.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/query.hpp"
#include "store/records/record_row.hpp"

namespace idem::store::distributed {
namespace {

// A placeholder has long expired, and is nobody's attempt.
constexpr Record kPlaceholder{.attempt = 0, .expires_at = DT_NOBEGIN};

// Citus commits a write to a single worker on its own, just before the coordinator's commit, so a
// crash between the two would keep the key and lose the work. It has no SQL switch for this.
void use_two_phase_commit() {
  using Switch = void (*)();
  static std::array<Switch, 2> switches{};
  constexpr std::array kNames{"UseCoordinatedTransaction", "Use2PCForCoordinatedTransaction"};
  for (size_t i = 0; i < switches.size(); ++i) {
    if (switches[i] == nullptr) {
      switches[i] = reinterpret_cast<Switch>(
          reinterpret_cast<void *>(load_external_function("citus", kNames[i], false, nullptr)));
    }
    if (switches[i] == nullptr) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("cannot make this build of Citus commit in two phases"),
              errdetail("It does not export %s.", kNames[i]),
              errhint("Keep idem.record on the coordinator."));
    }
    switches[i]();
  }
}

Query row_query(const char *sql) {
  Query query{sql};
  std::copy(record_row::kTypes.begin(), record_row::kTypes.end(), query.types.begin());
  return query;
}

// Each query returns the row, then whether this transaction wrote it.
std::optional<StoredRecord> read_result(const RecordKey &key, const Rows &rows) {
  if (rows.count == 0) {
    return std::nullopt;
  }
  record_row::Row row;
  std::copy_n(rows.values, row.size(), row.begin());
  const Record record = record_row::to_record(key, row);
  if (record.attempt == kPlaceholder.attempt) {
    return std::nullopt;
  }
  const bool own = DatumGetBool(rows.at(0, row.size()).value);
  return StoredRecord{record, own ? GetTopTransactionId() : kOtherNodesTransaction};
}

#define IDEM_INSERT_RECORD                                                                       \
  "INSERT INTO idem.record VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14," \
  " $15, $16, $17, $18) ON CONFLICT (digest) "

}  // namespace

std::optional<StoredRecord> find(const RecordKey &key) {
  static Query query{"SELECT *, idem.vouch_for(xmin) FROM idem.record WHERE digest = $1",
                     {UUIDOID}};
  return read_result(key, run(query, {value_of(key.digest.datum())}, Sees::snapshot));
}

std::optional<StoredRecord> hold(const RecordKey &key) {
  // A conflict locks the row even though nothing is updated.
  static Query query = row_query(IDEM_INSERT_RECORD "DO UPDATE SET attempt = 0 WHERE false");
  use_two_phase_commit();
  const bool is_new =
      run(query, record_row::from_record(key, kPlaceholder), Sees::snapshot).count > 0;
  return is_new ? std::nullopt : find(key);
}

void put(const RecordKey &key, const Record &record) {
  static Query query = row_query(
      IDEM_INSERT_RECORD
      "DO UPDATE SET expires_at = $2, updated_at = $3, attempt = $4, status = $6, request = $7,"
      " response = $10, response_bytes = $11, meta = $12, lease_until = $13, lease = $14,"
      " ttl = $15, resumable = $16, step = $17, state = $18");
  use_two_phase_commit();
  run(query, record_row::from_record(key, record), Sees::snapshot);
}

void remove(const RecordKey &key) {
  static Query query{"DELETE FROM idem.record WHERE digest = $1", {UUIDOID}};
  use_two_phase_commit();
  run(query, {value_of(key.digest.datum())}, Sees::snapshot);
}

// Row by row, because only a statement on one shard can pass over a row that is being written.
int64 remove_expired(TimestampTz until, int64 limit) {
  static Query expired{"SELECT digest FROM idem.record WHERE expires_at <= $1 LIMIT $2",
                       {TIMESTAMPTZOID, INT8OID},
                       CURSOR_OPT_CUSTOM_PLAN};
  static Query remove_one{
      "DELETE FROM idem.record WHERE digest = $1 AND digest IN (SELECT digest FROM idem.record"
      " WHERE digest = $1 AND expires_at <= $2 FOR UPDATE SKIP LOCKED)",
      {UUIDOID, TIMESTAMPTZOID},
      CURSOR_OPT_CUSTOM_PLAN};
  const Value cutoff = value_of(TimestampTzGetDatum(until));
  const Rows digests = run(expired, {cutoff, value_of(Int64GetDatum(limit))}, Sees::snapshot);
  uint64 removed = 0;
  for (uint64 i = 0; i < digests.count; ++i) {
    removed += run(remove_one, {digests.at(i, 0), cutoff}, Sees::snapshot).count;
  }
  return static_cast<int64>(removed);
}

// Runs on the worker that has the row, the only node that knows its transaction.
IDEM_FUNCTION(idem_vouch_for) {
  require(Level::admin);
  const TransactionId writer = DatumGetTransactionId(PG_GETARG_DATUM(0));
  // The xmin column of a frozen row keeps its old value, whose status may be long gone.
  if (!TransactionIdPrecedes(writer, compat::oldest_known_transaction()) &&
      TransactionIdPrecedes(writer, ReadNextTransactionId())) {
    await_durable(writer);
  }
  PG_RETURN_BOOL(TransactionIdIsCurrentTransactionId(writer));
}

IDEM_FUNCTION(idem_distribute) {
  require(Level::admin);
  static Query check{"SELECT idem.require_coordinator()"};
  run(check);
  use_two_phase_commit();
  static Query distribute{"SELECT idem.distribute_records()"};
  run(distribute, {}, Sees::snapshot);
  PG_RETURN_VOID();
}

}  // namespace idem::store::distributed
