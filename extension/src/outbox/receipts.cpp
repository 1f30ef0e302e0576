// What a relay does with receipts: idem_outbox_ack, _nack, _release and _renew.
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/failure.hpp"
#include "outbox/new_event.hpp"
#include "outbox/repeating.hpp"
#include "store/events/event_queue.hpp"
#include "store/events/lease_table.hpp"

extern "C" {
#include "utils/array.h"
}

namespace idem::outbox {
namespace {

using store::Lease;
using store::Loan;
using store::ParkedEvent;
using store::ParkedTable;
using LeasePlaces = std::span<const size_t>;

// In order, so that two calls lock their leases in the same order.
Array<int64> receipts_argument(const Arguments &arguments) {
  Array<int64> receipts;
  ArrayIterator elements =
      array_create_iterator(DatumGetArrayTypeP(arguments.required(0, "receipts")), 0, nullptr);
  for (Value receipt = kNull; array_iterate(elements, &receipt.value, &receipt.isnull);) {
    if (receipt.isnull) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("a receipt must not be null"),
              errhint("Pass the receipts that idem_outbox_fetch returned."));
    }
    receipts.add(DatumGetInt64(receipt.value));
  }
  std::sort(receipts.begin(), receipts.end());
  receipts.truncate(std::unique(receipts.begin(), receipts.end()) - receipts.begin());
  return receipts;
}

// Calls `in_lease` with each lease and the places in it that good receipts name, and `in_parked`
// with each parked event that has one of the receipts. Both are locked. Returns how many were good.
template <typename InLease, typename InParked>
int32 for_receipts(std::span<const int64> receipts, InLease in_lease, InParked in_parked) {
  constexpr int64 kPlaceMask = store::kMaxLeasedEvents - 1;
  size_t good = 0;
  Array<int64> others;
  store::LeaseTable leases{store::Access::write};
  for (auto receipt = receipts.begin(); receipt != receipts.end();) {
    const int64 id = *receipt & ~kPlaceMask;
    std::optional<Lease> lease = leases.lock(id);
    Array<size_t> places;
    for (; receipt != receipts.end() && (*receipt & ~kPlaceMask) == id; ++receipt) {
      const auto place = static_cast<size_t>(*receipt & kPlaceMask);
      if (lease && place < lease->loans.size() && lease->loans[place] == Loan::outstanding) {
        places.add(place);
      } else {
        others.add(*receipt);
      }
    }
    if (!places.empty()) {
      in_lease(*lease, places);
      leases.save(*lease);
      good += places.size();
    }
  }
  leases.close();
  for (const int64 receipt : others) {
    ParkedTable parked{store::Access::write};
    if (std::optional<ParkedEvent> event = parked.lock_by_receipt(receipt)) {
      in_parked(parked, *event);
      ++good;
    }
    parked.close();
  }
  return static_cast<int32>(good);
}

template <typename Action>
void remove_from_queue(const Lease &lease, LeasePlaces places, Action before_removal) {
  Array<int64> seqs;
  for (const size_t place : places) {
    seqs.add(lease.seqs[place]);
    lease.loans[place] = Loan::settled;
  }
  store::EventQueue queue{store::Access::write};
  queue.remove(lease.topic, seqs, [&](HeapTuple tuple) { before_removal(queue, tuple); });
  queue.close();
}

// Gives back the events at these places, and the later ones of their keys.
void give_back(const Lease &lease, LeasePlaces places) {
  Places keys;
  auto next = places.begin();
  for (size_t place = places.front(); place < lease.loans.size(); ++place) {
    const uint64 key_hash = lease.key_hashes[place];
    const bool is_named = next != places.end() && *next == place;
    if (is_named && key_hash != store::kNoKey) {
      keys.set(key_hash, place);
    }
    if (lease.loans[place] == Loan::outstanding && (is_named || keys.find(key_hash))) {
      lease.loans[place] = Loan::returned;
    }
    next += is_named ? 1 : 0;
  }
}

void give_back_parked(ParkedTable &parked, ParkedEvent event) {
  event.receipt.reset();
  event.due_at = now();
  --event.attempts;
  parked.update(event);
}

void give_back_followers(ParkedTable &parked, const ParkedEvent &event) {
  if (event.key.isnull) {
    return;
  }
  store::begin_latest_snapshot();
  const Array<ParkedEvent> all = parked.of_key(event.topic, event.key);
  store::end_latest_snapshot();
  for (const ParkedEvent &other : all) {
    if (other.seq > event.seq && other.receipt) {
      if (const std::optional<ParkedEvent> follower = parked.lock_by_receipt(*other.receipt)) {
        give_back_parked(parked, *follower);
      }
    }
  }
}

// A key's parked events must come before those in the queue, so the failed event takes along the
// earlier ones that are still outstanding. Their receipts stay good.
void park_failed(const Lease &lease, size_t failed, const Failure &failure) {
  const uint64 key_hash = lease.key_hashes[failed];
  Array<size_t> places;
  for (size_t place = 0; place < failed && key_hash != store::kNoKey; ++place) {
    if (lease.key_hashes[place] == key_hash && lease.loans[place] == Loan::outstanding) {
      places.add(place);
    }
  }
  places.add(failed);
  give_back(lease, {&failed, 1});
  ParkedTable parked{store::Access::write};
  remove_from_queue(lease, places, [&](const store::EventQueue &queue, HeapTuple tuple) {
    ParkedEvent event{queue.read(tuple)};
    const auto place = static_cast<size_t>(
        std::lower_bound(lease.seqs.begin(), lease.seqs.end(), event.seq) - lease.seqs.begin());
    event.ready_at = event.created_at;
    event.attempts = lease.attempts[place];
    event.receipt = lease.id + static_cast<int64>(place);
    event.due_at = lease.expires_at;
    if (place == failed) {
      failure.apply_to(event);
    }
    parked.insert(event);
  });
  parked.close();
}

}  // namespace

IDEM_FUNCTION(idem_outbox_ack) {
  require(Level::relay);
  bool frees_key = false;
  const int32 count = for_receipts(
      receipts_argument({fcinfo}),
      [&](const Lease &lease, LeasePlaces places) {
        remove_from_queue(lease, places, [](const store::EventQueue &, HeapTuple) {});
        frees_key = frees_key || std::any_of(places.begin(), places.end(), [&](size_t place) {
                      return lease.key_hashes[place] != store::kNoKey;
                    });
      },
      [&](ParkedTable &parked, const ParkedEvent &event) {
        retire(parked, event);
        frees_key = frees_key || !event.key.isnull;
      });
  if (frees_key) {
    signal_at_commit(kEventChannel);
  }
  PG_RETURN_INT32(count);
}

IDEM_FUNCTION(idem_outbox_nack) {
  require(Level::relay);
  const Arguments arguments{fcinfo};
  const int64 receipt = DatumGetInt64(arguments.required(0, "receipt"));
  const Failure failure = Failure::of(arguments);
  const int32 count = for_receipts(
      {&receipt, 1},
      [&](const Lease &lease, LeasePlaces places) { park_failed(lease, places.front(), failure); },
      [&](ParkedTable &parked, ParkedEvent &event) {
        if (remove_if_cancelled(parked, event)) {
          return;
        }
        failure.apply_to(event);
        parked.update(event);
        give_back_followers(parked, event);
      });
  if (failure.retry_after == 0) {
    signal_at_commit(kEventChannel);
  }
  PG_RETURN_BOOL(count > 0);
}

IDEM_FUNCTION(idem_outbox_release) {
  require(Level::relay);
  const int32 count = for_receipts(receipts_argument({fcinfo}), give_back,
                                   [](ParkedTable &parked, const ParkedEvent &event) {
                                     give_back_parked(parked, event);
                                     give_back_followers(parked, event);
                                   });
  signal_at_commit(kEventChannel);
  PG_RETURN_INT32(count);
}

IDEM_FUNCTION(idem_outbox_renew) {
  require(Level::relay);
  const Arguments arguments{fcinfo};
  const Duration duration = arguments.duration(1, "lease");
  PG_RETURN_INT32(for_receipts(
      receipts_argument(arguments),
      [&](Lease &lease, LeasePlaces /*places*/) { lease.expires_at = after(now(), duration); },
      [&](ParkedTable &parked, ParkedEvent &event) {
        event.due_at = after(now(), duration);
        parked.update(event);
      }));
}

}  // namespace idem::outbox
