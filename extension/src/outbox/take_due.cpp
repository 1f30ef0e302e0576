// Fetching parked events whose time has come. Each is leased in its own row, under that row's lock.
#include "outbox/batch.hpp"
#include "outbox/event_id.hpp"
#include "outbox/repeating.hpp"

extern "C" {
#include "access/htup_details.h"
}

namespace idem::outbox {
namespace {

bool is_first_of_key(const store::ParkedTable &parked, const store::ParkedEvent &event) {
  if (event.key.isnull) {
    return true;
  }
  const Array<store::ParkedEvent> all = parked.of_key(event.topic, event.key);
  return std::none_of(all.begin(), all.end(),
                      [&](const auto &other) { return other.seq < event.seq; });
}

void lease_parked(store::ParkedTable &parked, HeapTuple tuple, Batch &batch) {
  store::ParkedEvent event = parked.read(heap_copytuple(tuple));
  event.receipt = new_receipt_base();
  event.due_at = after(now(), batch.lease);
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
    if (!is_first_of_key(parked, event)) {
      continue;
    }
    if (batch == nullptr) {
      waiting_since = event.due_at;
      break;
    }
    if (!parked.try_lock(event)) {
      continue;
    }
    if (is_cancelled(event)) {
      parked.remove(event);
    } else if (batch->make_room(event)) {
      lease_parked(parked, row->tuple, *batch);
    }
    if (batch->is_full) {
      break;
    }
  }
  pass.finish();
  store::end_latest_snapshot();
  parked.close();
  return waiting_since;
}

}  // namespace idem::outbox
