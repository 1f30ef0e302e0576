#include "store/expiry.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "utils/fmgroids.h"
}

namespace idem::store {

int64 remove_expired(const Expiry &expiry, TimestampTz &from, TimestampTz until, int64 limit) {
  if (expiry.remove_distributed != nullptr && is_distributed(*expiry.table)) {
    return expiry.remove_distributed(until, limit);
  }
  Table table{*expiry.table, Access::write};
  std::array<ScanKeyData, 2> range{};
  ScanKeyInit(&range.front(), expiry.column, BTGreaterEqualStrategyNumber, F_TIMESTAMPTZ_GE,
              TimestampTzGetDatum(from));
  ScanKeyInit(&range.back(), expiry.column, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE,
              TimestampTzGetDatum(until));
  Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
  SysScanDesc scan = table.scan(expiry.index, range, snapshot);
  int64 removed = 0;
  HeapTuple tuple = nullptr;
  while (removed < limit && (tuple = next_tuple(scan)) != nullptr) {
    CHECK_FOR_INTERRUPTS();
    bool is_null = false;
    from = DatumGetTimestampTz(
        heap_getattr(tuple, expiry.column, RelationGetDescr(table.relation()), &is_null));
    removed += table.remove(tuple->t_self, LockWaitSkip) ? 1 : 0;
  }
  end_scan(scan);
  UnregisterSnapshot(snapshot);
  table.close();
  return removed;
}

}  // namespace idem::store
