#include "store/expiry.hpp"

#include "store/index_scan.hpp"

namespace idem::store {

int64 remove_expired(const Expiry &expiry, TimestampTz &from, TimestampTz until, int64 limit) {
  if (expiry.remove_distributed != nullptr && is_distributed(*expiry.table)) {
    return expiry.remove_distributed(until, limit);
  }
  Table table{*expiry.table, Access::write};
  PushActiveSnapshot(GetLatestSnapshot());
  IndexScan scan{table, expiry.index, GetActiveSnapshot(), Entries::shown};
  scan.seek({at_least(1, from), at_most(1, until)});
  int64 removed = 0;
  HeapTuple tuple = nullptr;
  while (removed < limit && (tuple = scan.next()) != nullptr) {
    from = DatumGetTimestampTz(scan.entry_value(1));
    removed += table.remove(tuple->t_self, LockWaitSkip) ? 1 : 0;
  }
  scan.end();
  PopActiveSnapshot();
  table.close();
  return removed;
}

}  // namespace idem::store
