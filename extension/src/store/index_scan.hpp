// Reading an idem table through one of its indexes.
#pragma once

#include "store/table.hpp"

extern "C" {
#include "access/stratnum.h"
#include "utils/fmgroids.h"
}

namespace idem::store {

// `column` counts the index's columns, from 1. Text is compared in the "C" collation.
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

// Whether a scan can show an index entry's own values, which costs it a copy of each.
enum class Entries { hidden, shown };

// A tuple is good until the scan moves.
class IndexScan {
 public:
  // `index` is a position in the table's index_names. The snapshot must be registered or active, or
  // not an MVCC one.
  IndexScan(const Table &table, size_t index, Snapshot snapshot, Entries entries = Entries::hidden)
      : table_{&table}, index_{index}, snapshot_{snapshot}, entries_{entries} {}
  void end();

  // Can be called again, with as many conditions.
  IndexScan &seek(std::initializer_list<ScanKeyData> conditions);

  // Unpins the pages of the last tuple, which a wait would keep from vacuum. Go on with seek.
  void pause();

  // Null at the end.
  HeapTuple next();
  // The last tuple's page.
  [[nodiscard]] Buffer buffer() const;

  // Moves in the index alone, and stops at the entries of dead rows too, so that its cost does not
  // depend on how many there are.
  bool next_entry(ScanDirection direction = ForwardScanDirection);
  [[nodiscard]] Datum entry_value(AttrNumber column) const;
  // The next version of the current entry's row.
  HeapTuple next_version();

  [[nodiscard]] uint64 entries_passed() const { return entries_passed_; }

 private:
  bool advance(ScanDirection direction);

  const Table *table_;
  size_t index_;
  Snapshot snapshot_;
  Entries entries_;
  // The slot is made at the first row, which the search for a new key never meets, but it has to
  // last as long as the scan.
  MemoryContext memory_ = CurrentMemoryContext;
  IndexScanDesc scan_ = nullptr;
  TupleTableSlot *slot_ = nullptr;
  bool has_versions_ = false;
  uint64 entries_passed_ = 0;
};

}  // namespace idem::store
