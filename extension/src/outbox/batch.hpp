// What one fetch has taken so far, and where it takes events from.
#pragma once

#include "base/containers.hpp"
#include "store/events/event.hpp"

namespace idem::outbox {

struct Delivery {
  const store::Event &event;
  int32 attempt;
  int64 receipt;
  TransactionId written_by;
};

// Puts the events into the result of the fetch, which has called begin_rows.
class Batch {
 public:
  Batch(FunctionCallInfo fcinfo, size_t max_events, size_t max_bytes, Duration lease)
      : fcinfo_{fcinfo}, events_left_{max_events}, max_bytes_{max_bytes}, lease_{lease} {}

  // Call this before adding the events of several sources, to have them returned as emitted.
  void sort_at_finish() { is_sorting_ = true; }
  // Counts the event's bytes if it fits, as the first always does. Otherwise the batch is full.
  bool make_room(const store::Event &event);
  // The event need not outlast the call.
  void add(const Delivery &delivery);
  // Waits until the events' commits are durable, since the caller may pass them on at once.
  void finish();

  [[nodiscard]] Duration lease() const { return lease_; }
  [[nodiscard]] bool is_empty() const { return writers_.empty(); }
  [[nodiscard]] bool is_full() const { return events_left_ == 0; }

 private:
  struct HeldRow {
    int64 seq;
    HeapTuple tuple;
  };

  FunctionCallInfo fcinfo_;
  size_t events_left_;
  size_t max_bytes_;
  Duration lease_;
  size_t bytes_ = 0;
  bool is_sorting_ = false;
  Array<HeldRow> held_rows_;
  Array<TransactionId> writers_;
};

// Each leases the topic's deliverable events until the batch is full, and waits for no transaction.
// Without a batch, it only returns since when the first of them has been waiting.
std::optional<TimestampTz> take_queued(std::string_view topic, Batch *batch);
std::optional<TimestampTz> take_due(std::string_view topic, Batch *batch);

}  // namespace idem::outbox
