#include "store/locks/lock_table.hpp"

extern "C" {
#include "access/htup_details.h"
#include "access/multixact.h"
#include "storage/procarray.h"
}

namespace idem::store {
namespace {

namespace lock_row {

enum Column : size_t { fence, expires_at, lease_until, lease, name, owner };
enum Index : size_t { by_name, by_expiry };

constexpr std::array<Oid, owner + 1> kTypes{INT8OID,     TIMESTAMPTZOID, TIMESTAMPTZOID,
                                            INTERVALOID, TEXTOID,        TEXTOID};
using Row = std::array<Value, kTypes.size()>;

Row from_lock(const Lock &lock) {
  return {value_of(Int64GetDatum(lock.fence)),
          value_of(TimestampTzGetDatum(lock.expires_at)),
          lock.lease_until == kReleased ? kNull : value_of(TimestampTzGetDatum(lock.lease_until)),
          value_of(interval_of(lock.lease)),
          text_value(lock.name),
          text_value(lock.owner)};
}

}  // namespace lock_row

TableSpec lock_spec{"lock", lock_row::kTypes, {"lock_pkey", "lock_expires_at_idx"}};

}  // namespace

const Expiry kLockExpiry{&lock_spec, lock_row::by_expiry};

LockTable::LockTable() : table_{lock_spec, Access::write} {}

IndexScan LockTable::scan(std::string_view name, Snapshot snapshot) const {
  return IndexScan{table_, lock_row::by_name, snapshot}.seek({text_is(1, text_value(name))});
}

Lock LockTable::read(HeapTuple tuple) const {
  lock_row::Row row;
  table_.read(tuple, row);
  const Value lease_until = row[lock_row::lease_until];
  return {.name = bytes_of(row[lock_row::name].value),
          .owner = bytes_of(row[lock_row::owner].value),
          .fence = DatumGetInt64(row[lock_row::fence].value),
          .lease = duration_of(row[lock_row::lease].value),
          .lease_until = lease_until.isnull ? kReleased : DatumGetTimestampTz(lease_until.value),
          .expires_at = DatumGetTimestampTz(row[lock_row::expires_at].value)};
}

// A dirty snapshot names the open transaction that wrote (xmin) or is replacing or deleting (xmax)
// the tuple that it last returned. A name has a second row only after a purge has rolled back.
LockSighting LockTable::find(std::string_view name) const {
  for (;;) {
    SnapshotData dirty{};
    InitDirtySnapshot(dirty);
    IndexScan versions = scan(name, &dirty);
    LockSighting sighting;
    while (HeapTuple found = versions.next()) {
      if (TransactionIdIsValid(dirty.xmin)) {
        sighting.writer = dirty.xmin;
        continue;
      }
      HeapTuple tuple = heap_copytuple(found);
      const bool changing = TransactionIdIsValid(dirty.xmax);
      const bool vanishing = changing && ItemPointerEquals(&tuple->t_self, &tuple->t_data->t_ctid);
      if (changing && !vanishing) {
        sighting.writer = dirty.xmax;
      }
      sighting.stored = {read(tuple), HeapTupleHeaderGetXmin(tuple->t_data), tuple, vanishing};
    }
    versions.end();
    // A writer that ends during the scan can show both of its versions, or neither.
    if (!TransactionIdIsValid(sighting.writer) || TransactionIdIsInProgress(sighting.writer)) {
      return sighting;
    }
    CHECK_FOR_INTERRUPTS();
  }
}

bool LockTable::snapshot_shows(const Lock &lock) const {
  IndexScan versions = scan(lock.name, GetActiveSnapshot());
  HeapTuple tuple = nullptr;
  do {
    tuple = versions.next();
  } while (tuple != nullptr && read(tuple).fence != lock.fence);
  versions.end();
  return tuple != nullptr;
}

Array<TransactionId> LockTable::removers_of(std::string_view name) const {
  Array<TransactionId> removers;
  IndexScan versions = scan(name, SnapshotAny);
  while (HeapTuple tuple = versions.next()) {
    // The purge takes no row that is pinned, so it never shares xmax with a locker.
    if ((tuple->t_data->t_infomask & HEAP_XMAX_IS_MULTI) == 0) {
      removers.add(HeapTupleHeaderGetRawXmax(tuple->t_data));
    }
  }
  versions.end();
  return removers;
}

void LockTable::insert(const Lock &lock) {
  table_.insert(lock_row::from_lock(lock));
}

bool LockTable::update(const StoredLock &stored, const Lock &lock) {
  return table_.update(stored.tuple->t_self, lock_row::from_lock(lock));
}

bool LockTable::take_over(const StoredLock &stored, const Lock &lock) {
  return table_.lock(stored.tuple->t_self, LockTupleExclusive, LockWaitSkip) &&
         update(stored, lock);
}

bool LockTable::pin(const StoredLock &stored) {
  return table_.lock(stored.tuple->t_self, LockTupleKeyShare, LockWaitBlock);
}

std::span<const TransactionId> pinners_of(const StoredLock &stored) {
  const HeapTupleHeaderData *header = stored.tuple->t_data;
  const uint16 mask = header->t_infomask;
  // HEAP_XMAX_INVALID only says that they have ended.
  if ((mask & HEAP_XMAX_IS_MULTI) == 0) {
    return {&header->t_choice.t_heap.t_xmax, 1};
  }
  MultiXactMember *members = nullptr;
  // Not "only lockers", which would leave out those that have ended.
  const int count = std::max(0, GetMultiXactIdMembers(HeapTupleHeaderGetRawXmax(header), &members,
                                                      HEAP_LOCKED_UPGRADED(mask), false));
  auto *pinners = static_cast<TransactionId *>(palloc(count * sizeof(TransactionId)));
  std::transform(members, members + count, pinners,
                 [](const MultiXactMember &member) { return member.xid; });
  return {pinners, static_cast<size_t>(count)};
}

}  // namespace idem::store
