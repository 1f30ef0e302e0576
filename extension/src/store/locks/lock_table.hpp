// Reads and writes of idem.lock. They go by the latest state, not the transaction's snapshot.
#pragma once

#include "base/clock.hpp"
#include "base/containers.hpp"
#include "store/expiry.hpp"
#include "store/index_scan.hpp"

namespace idem::store {

inline constexpr TimestampTz kReleased = DT_NOBEGIN;

struct Lock {
  std::string_view name;
  std::string_view owner;
  int64 fence;
  Duration lease;
  TimestampTz lease_until;
  // When the purge may take the row.
  TimestampTz expires_at;
};

// Good until the end of the statement.
struct StoredLock : Lock {
  TransactionId written_by;
  HeapTuple tuple;
  // An open transaction is purging the row.
  bool vanishing;
};

struct LockSighting {
  // The committed row with the highest fence, or this transaction's own.
  std::optional<StoredLock> stored;
  // Another transaction that has acquired, renewed or released the lock and is still open.
  TransactionId writer = InvalidTransactionId;
};

// The lock table, open for writing. All but pin need the caller to keep the name's other writers
// out, and the writes need a sighting without a writer.
class LockTable {
 public:
  LockTable();
  void close() { table_.close(); }

  [[nodiscard]] LockSighting find(std::string_view name) const;
  // Whether the transaction's snapshot shows the lock with this fence.
  [[nodiscard]] bool snapshot_shows(const Lock &lock) const;
  // The transactions that replaced or purged the name's rows, as far back as any snapshot reaches.
  [[nodiscard]] Array<TransactionId> removers_of(std::string_view name) const;

  void insert(const Lock &lock);
  // Keeps the fence. False if the purge has taken the row.
  bool update(const StoredLock &stored, const Lock &lock);
  // Does not wait. False if another open transaction has pinned the row, or the purge has it.
  bool take_over(const StoredLock &stored, const Lock &lock);
  // Stops take_over and the purge, but not update, until this transaction ends. False if one of
  // them came first.
  bool pin(const StoredLock &stored);

 private:
  [[nodiscard]] IndexScan scan(std::string_view name, Snapshot snapshot) const;
  [[nodiscard]] Lock read(HeapTuple tuple) const;

  Table table_;
};

// The transactions that had pinned the row when it was read. They may have ended.
std::span<const TransactionId> pinners_of(const StoredLock &stored);

extern const Expiry kLockExpiry;

}  // namespace idem::store
