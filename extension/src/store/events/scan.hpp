// An index scan that also shows what other transactions are writing. It takes no predicate locks,
// so it cannot make a serializable transaction fail.
#pragma once

#include "store/index_scan.hpp"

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

// A row that the active snapshot shows, or may show later. Good until the scan moves.
struct Sighted {
  HeapTuple tuple;
  // The transaction that wrote it, if that is pending.
  TransactionId pending_writer;
  // Somebody has updated or removed it since, and may commit.
  bool is_changing;
};

class Scan : private IndexScan {
 public:
  Scan(const Table &table, size_t index) : Scan{table, index, undead_snapshot(table)} {}
  void end();

  Scan &seek(std::initializer_list<ScanKeyData> conditions) {
    IndexScan::seek(conditions);
    return *this;
  }

  const Sighted *next();
  // Passes over pending rows. Null at the end.
  HeapTuple next_visible();
  const Sighted *next_version();

  using IndexScan::entries_passed;
  using IndexScan::entry_value;
  using IndexScan::next_entry;

 private:
  Scan(const Table &table, size_t index, Snapshot undead)
      : IndexScan{table, index, undead, Entries::shown}, undead_{undead} {}

  static Snapshot undead_snapshot(const Table &table);
  bool classify(HeapTuple tuple);

  Snapshot undead_;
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
