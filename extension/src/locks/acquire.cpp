// idem_lock_acquire.
#include "base/arguments.hpp"
#include "base/durability.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "locks/lock_slot.hpp"

namespace idem::locks {
namespace {

// The end of a transaction that is in the way sends no signal.
constexpr Duration kPauseForTransaction = 5 * kMillisecond;
// Nor does COMMIT PREPARED, or a renewal that shortens the lease.
constexpr Duration kLongestPause = 100 * kMillisecond;

struct Bid {
  std::string_view name;
  std::string_view owner;
  Duration lease;
};

struct BidResult {
  std::optional<int64> fence{};
  // Without a fence: when to look again, unless a release comes first.
  Duration pause = kPauseForTransaction;
};

// The next holder must see all that the last one did under the lock.
void require_work_visible(const LockTable &table, const LockSlot &slot, std::string_view name) {
  if (!IsolationUsesXactSnapshot()) {
    return;
  }
  if (slot.stored) {
    require_visible(slot.stored->written_by);
    for (const TransactionId pinner : store::pinners_of(*slot.stored)) {
      require_visible(pinner);
    }
  } else {
    // A snapshot that shows the purge of a lock shows all that came before it.
    for (const TransactionId remover : table.removers_of(name)) {
      require_visible(remover);
    }
  }
}

// Empty if an open transaction is in the way.
std::optional<int64> take_free_lock(LockTable &table, const LockSlot &slot, const Bid &bid) {
  if (slot.has_writer()) {
    return std::nullopt;
  }
  const Lock lock = leased_until({bid.name, bid.owner, next_fence(slot), bid.lease, 0, 0},
                                 after(slot.time, bid.lease));
  if (!slot.stored || slot.stored->vanishing) {
    table.insert(lock);
  } else if (!table.take_over(*slot.stored, lock)) {
    // The purge may have come to the row since it was read, and that makes no lock busy.
    const std::optional<StoredLock> again = table.find(bid.name).stored;
    if (again && !again->vanishing) {
      return std::nullopt;
    }
    table.insert(lock);
  }
  require_work_visible(table, slot, bid.name);
  return lock.fence;
}

// An owner that asks again counts its lease from the new request.
bool prolong(LockTable &table, const LockSlot &slot, const Bid &bid) {
  const TimestampTz until = after(slot.time, bid.lease);
  return slot.has_writer() || until <= slot.stored->lease_until ||
         table.update(*slot.stored, leased_until(*slot.stored, until));
}

BidResult place_bid(const Bid &bid) {
  LockTable table;
  const LockSlot slot = open_slot(table, bid.name);
  const StoredLock *held = slot.held();
  BidResult result;
  if (held != nullptr && held->owner != bid.owner) {
    result.pause = std::min(between(slot.time, held->lease_until), kLongestPause);
  } else if (held == nullptr) {
    result.fence = take_free_lock(table, slot, bid);
  } else if (prolong(table, slot, bid)) {
    result.fence = held->fence;
  }
  close_slot(slot);
  table.close();
  if (held != nullptr && result.fence) {
    await_durable(held->written_by);
  }
  return result;
}

std::optional<int64> await_lock(const Bid &bid, Duration timeout) {
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem lock wait", ALLOCSET_SMALL_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  Wait wait{channel_of(bid.name), timeout};
  BidResult result = place_bid(bid);
  while (!result.fence && wait.pause(result.pause)) {
    MemoryContextReset(scratch);
    result = place_bid(bid);
  }
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  return result.fence;
}

}  // namespace

IDEM_FUNCTION(idem_lock_acquire) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const Bid bid{arguments.identifier(0, "name"), arguments.identifier(1, "owner"),
                arguments.duration(2, "lease")};
  const Duration timeout = arguments.timeout(3, "wait");
  require_writable("acquire a lock");
  const std::optional<int64> fence = timeout > 0 ? await_lock(bid, timeout) : place_bid(bid).fence;
  if (!fence) {
    PG_RETURN_NULL();
  }
  PG_RETURN_INT64(*fence);
}

}  // namespace idem::locks
