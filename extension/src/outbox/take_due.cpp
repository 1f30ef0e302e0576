// Fetching parked events whose time has come. Each is leased in its own row, under that row's lock.
#include "outbox/batch.hpp"
#include "outbox/event_id.hpp"
#include "outbox/repeating.hpp"

extern "C" {
#include "access/htup_details.h"
}

namespace idem::outbox {
namespace {

using Siblings = Array<store::ParkedEvent>;

// The parked events of the key that have receipts and come later. None if one has to go first.
std::optional<Siblings> followers_of(const store::ParkedTable &parked,
                                     const store::ParkedEvent &event) {
  Siblings followers;
  for (const store::ParkedEvent &other :
       event.key.isnull ? Siblings{} : parked.of_key(event.topic, event.key)) {
    if (other.seq < event.seq) {
      return std::nullopt;
    }
    if (other.seq > event.seq && other.receipt) {
      followers.add(other);
    }
  }
  return followers;
}

// Whoever had the key before must not go on with it.
void void_receipts(store::ParkedTable &parked, const Siblings &followers) {
  for (store::ParkedEvent &follower : followers) {
    follower.receipt.reset();
    parked.update(follower);
  }
}

void lease_parked(store::ParkedTable &parked, HeapTuple tuple, Batch &batch) {
  store::ParkedEvent event = parked.read(heap_copytuple(tuple));
  event.receipt = new_receipt_base();
  event.due_at = after(now(), batch.lease());
  ++event.attempts;
  parked.update(event);
  batch.add({event, event.attempts, *event.receipt, HeapTupleHeaderGetXmin(tuple->t_data)});
}

}  // namespace

std::optional<TimestampTz> take_due(std::string_view topic, Batch *batch) {
  store::ParkedTable parked{store::Access::write};
  store::begin_latest_snapshot();
  store::Pass pass = parked.pass_due(topic, now());
  std::optional<TimestampTz> waiting_since;
  while (const store::Sighted *row = pass.next()) {
    const store::ParkedEvent event = parked.read(row->tuple);
    const std::optional<Siblings> followers = followers_of(parked, event);
    if (!followers) {
      continue;
    }
    if (batch == nullptr) {
      waiting_since = event.due_at;
      break;
    }
    const auto try_lock = [&](const store::ParkedEvent &one) { return parked.try_lock(one); };
    if (!try_lock(event) || !std::all_of(followers->begin(), followers->end(), try_lock)) {
      continue;
    }
    if (is_cancelled(event)) {
      parked.remove(event);
    } else if (batch->make_room(event)) {
      void_receipts(parked, *followers);
      lease_parked(parked, row->tuple, *batch);
    }
    if (batch->is_full()) {
      break;
    }
  }
  pass.finish();
  store::end_latest_snapshot();
  parked.close();
  return waiting_since;
}

}  // namespace idem::outbox
