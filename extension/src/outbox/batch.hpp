// What one fetch has taken so far, and where it takes events from.
#pragma once

#include "base/containers.hpp"
#include "store/events/event.hpp"

namespace idem::outbox {

struct Delivery {
  store::Event event;
  int32 attempt;
  int64 receipt;
  TransactionId written_by;
};

struct Batch {
  size_t max_events;
  size_t max_bytes;
  Duration lease;
  Array<Delivery> deliveries{};
  size_t bytes = 0;
  bool is_full = false;

  // Counts the event's bytes if it fits, as the first always does. Otherwise the batch is full.
  bool make_room(const store::Event &event);
  void add(const Delivery &delivery) {
    deliveries.add(delivery);
    is_full = deliveries.size() == max_events;
  }
};

// Each leases the topic's deliverable events until the batch is full, and waits for no transaction.
// Without a batch, it only returns since when the first of them has been waiting.
std::optional<TimestampTz> take_queued(std::string_view topic, Batch *batch);
std::optional<TimestampTz> take_due(std::string_view topic, Batch *batch);

}  // namespace idem::outbox
