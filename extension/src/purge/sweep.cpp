#include "purge/sweep.hpp"

#include "base/function.hpp"
#include "base/privileges.hpp"
#include "purge/turns.hpp"
#include "store/locks/lock_table.hpp"
#include "store/records/record_table.hpp"
#include "store/vacuum.hpp"

namespace idem::purge {
namespace {

// Small, because a claim of an expired key waits for the batch that holds its row.
constexpr int64 kBatchRows = 1000;

constexpr std::array kExpiringTables{&store::kRecordExpiry, &store::kLockExpiry};

}  // namespace

bool Sweep::next_batch() {
  static_assert(std::tuple_size_v<decltype(removed_)> == kExpiringTables.size());
  const int64 removed = store::remove_expired(*kExpiringTables[table_], from_, until_, kBatchRows);
  removed_[table_] += removed;
  if (removed < kBatchRows) {
    from_ = DT_NOBEGIN;
    ++table_;
  }
  if (table_ < kExpiringTables.size()) {
    return true;
  }
  note_purge_done();
  return false;
}

int64 Sweep::removed() const {
  int64 total = 0;
  for (const int64 count : removed_) {
    total += count;
  }
  return total;
}

void Sweep::vacuum() const {
  for (size_t i = 0; i < kExpiringTables.size(); ++i) {
    store::vacuum_after(*kExpiringTables[i]->table, {removed_[i], began_at_});
  }
}

IDEM_FUNCTION(idem_purge) {
  require(Level::admin);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem purge", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  Sweep sweep;
  while (sweep.next_batch()) {
    MemoryContextReset(scratch);
  }
  MemoryContextSwitchTo(caller);
  PG_RETURN_INT64(sweep.removed());
}

}  // namespace idem::purge
