// An index scan that also shows what other transactions are writing. It takes no predicate locks,
// so it cannot make a serializable transaction fail.
#pragma once

#include "store/table.hpp"

extern "C" {
#include "access/stratnum.h"
#include "utils/fmgroids.h"
}

namespace idem::store {

// Makes the latest commits the active snapshot, whatever the isolation level, until it ends.
inline void begin_latest_snapshot() {
  PushActiveSnapshot(GetLatestSnapshot());
}
inline void end_latest_snapshot() {
  PopActiveSnapshot();
}

// Whether the active snapshot does not show another transaction's work yet, but a later one may.
bool is_pending(TransactionId transaction);

// Set when a scan passes a row that this transaction removed, and a rollback would bring back.
inline bool passed_own_removal = false;

// `column` counts the index's columns, from 1.
ScanKeyData condition(AttrNumber column, StrategyNumber strategy, RegProcedure test, Datum value);

inline ScanKeyData text_is(AttrNumber column, Value text) {
  return condition(column, BTEqualStrategyNumber, F_TEXTEQ, text.value);
}
inline ScanKeyData uuid_is(AttrNumber column, Datum uuid) {
  return condition(column, BTEqualStrategyNumber, F_UUID_EQ, uuid);
}
// These are for bigint and timestamptz.
inline ScanKeyData number_is(AttrNumber column, int64 number) {
  return condition(column, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(number));
}
inline ScanKeyData at_least(AttrNumber column, int64 number) {
  return condition(column, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(number));
}
inline ScanKeyData at_most(AttrNumber column, int64 number) {
  return condition(column, BTLessEqualStrategyNumber, F_INT8LE, Int64GetDatum(number));
}

// A row that the active snapshot shows, or may show later. Good until the scan moves.
struct Sighted {
  HeapTuple tuple;
  // The transaction that wrote it, if that is pending.
  TransactionId pending_writer;
  // Somebody has updated or removed it since, and may commit.
  bool is_changing;
};

class Scan {
 public:
  Scan(const Table &table, size_t index) : table_{&table}, index_{index} {}
  void end();

  // Can be called again, with as many conditions.
  Scan &seek(std::initializer_list<ScanKeyData> conditions);

  const Sighted *next();
  // Passes over pending rows. Null at the end.
  HeapTuple next_visible();

  // Moves in the index alone, and stops at the entries of dead rows too, so that its cost does not
  // depend on how many there are.
  bool next_entry(ScanDirection direction = ForwardScanDirection);
  [[nodiscard]] Datum entry_value(AttrNumber column) const;
  // The next version of the current entry's row.
  const Sighted *next_version();

  [[nodiscard]] uint64 entries_passed() const { return entries_passed_; }

 private:
  bool advance(ScanDirection direction);
  bool classify(HeapTuple tuple);

  const Table *table_;
  size_t index_;
  IndexScanDesc scan_ = nullptr;
  TupleTableSlot *slot_ = nullptr;
  bool has_versions_ = false;
  uint64 entries_passed_ = 0;
  Sighted sighted_{};
};

// Calls `use` with each matching row that the active snapshot shows.
template <typename Use>
void visit(const Table &table, size_t index, std::initializer_list<ScanKeyData> conditions,
           Use use) {
  Scan scan{table, index};
  for (scan.seek(conditions); HeapTuple tuple = scan.next_visible();) {
    use(tuple);
  }
  scan.end();
}

// Waits for the row's writers and returns a copy of it, locked, or null if there is none.
HeapTuple lock_latest(Table &table, size_t index, const ScanKeyData &match);

}  // namespace idem::store
