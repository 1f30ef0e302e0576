// What a fence's holder can do: idem_lock_renew, idem_lock_release and idem_lock_check.
#include "base/arguments.hpp"
#include "base/durability.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "locks/lock_slot.hpp"

extern "C" {
#include "storage/lmgr.h"
}

namespace idem::locks {
namespace {

struct Fenced {
  std::string_view name;
  int64 fence;
};

// The name and fence in the first two arguments. `action` completes "cannot ...".
Fenced fenced_of(const Arguments &arguments, const char *action) {
  require(Level::app);
  const std::string_view name = arguments.identifier(0, "name");
  if (arguments.is_null(1)) {
    ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("fence must not be null"),
            errhint("When idem_lock_acquire returns NULL, someone else has the lock."));
  }
  require_writable(action);
  return {name, DatumGetInt64(arguments.value(1).value)};
}

// Stores change(lock, time) if the fence holds the lock. Waits for an uncommitted change first.
template <typename Change>
bool change_lock(const Fenced &holder, Change change) {
  LockTable table;
  LockSlot slot = open_slot(table, holder.name);
  while (slot.is_held_by(holder.fence) && slot.has_writer()) {
    close_slot(slot);
    XactLockTableWait(slot.writer, nullptr, nullptr, XLTW_None);
    slot = open_slot(table, holder.name);
  }
  const bool changed =
      slot.is_held_by(holder.fence) && table.update(*slot.stored, change(*slot.stored, slot.time));
  close_slot(slot);
  table.close();
  return changed;
}

const char *why_not_held(const LockSlot &slot, int64 fence) {
  if (slot.held() != nullptr) {
    return "The lock is held under another fence.";
  }
  if (!slot.stored || slot.stored->fence != fence) {
    return "Nobody holds the lock.";
  }
  return slot.stored->lease_until == store::kReleased ? "The lock was released."
                                                      : "Its lease has ended.";
}

StoredLock current_lock(const LockTable &table, const Fenced &holder) {
  const LockSlot slot = open_slot(table, holder.name);
  close_slot(slot);
  if (!slot.is_held_by(holder.fence)) {
    ereport(ERROR, errcode(kStaleFence),
            errmsg("fence %lld does not hold lock \"%s\"", static_cast<long long>(holder.fence),
                   c_string(holder.name)),
            errdetail("%s", why_not_held(slot, holder.fence)),
            errhint("Roll back, acquire the lock again, and read anew what it guards."));
  }
  return *slot.stored;
}

}  // namespace

IDEM_FUNCTION(idem_lock_renew) {
  const Arguments arguments{fcinfo};
  const Fenced holder = fenced_of(arguments, "renew a lock");
  const Duration lease = arguments.is_null(2) ? 0 : arguments.duration(2, "lease");
  PG_RETURN_BOOL(change_lock(holder, [lease](const Lock &lock, TimestampTz time) {
    return leased_until(lock, after(time, lease > 0 ? lease : lock.lease));
  }));
}

IDEM_FUNCTION(idem_lock_release) {
  const Fenced holder = fenced_of({fcinfo}, "release a lock");
  const bool was_held = change_lock(holder, released);
  if (was_held) {
    signal_at_commit(channel_of(holder.name));
  }
  PG_RETURN_BOOL(was_held);
}

IDEM_FUNCTION(idem_lock_check) {
  const Fenced holder = fenced_of({fcinfo}, "check a lock");
  LockTable table;
  StoredLock lock = current_lock(table, holder);
  while (!table.pin(lock)) {
    CHECK_FOR_INTERRUPTS();
    lock = current_lock(table, holder);
  }
  // A snapshot that shows the acquisition shows the work of every earlier holder. It need not show
  // a renewal, or one in the background could fail every try of a transaction.
  if (IsolationUsesXactSnapshot() && !table.snapshot_shows(lock)) {
    require_visible(lock.written_by);
  }
  table.close();
  PG_RETURN_VOID();
}

}  // namespace idem::locks
