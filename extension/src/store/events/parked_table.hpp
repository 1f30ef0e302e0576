// idem.parked_event: the events that are delayed, have failed, are dead, or await confirmation.
// Each is leased in its own row, and one with a key holds back that key's events in the queue.
#pragma once

#include "store/events/event.hpp"
#include "store/events/pass.hpp"

namespace idem::store {

struct ParkedEvent : Event {
  // When it could first be delivered.
  TimestampTz ready_at = 0;
  int32 attempts = 0;
  // When it can be fetched, which is its lease's end if it has a receipt. None if dead or prepared.
  std::optional<TimestampTz> due_at{};
  std::optional<int64> receipt{};
  std::optional<TimestampTz> rejected_since{};
  Value last_error = kNull;

  // Only for a half message.
  std::optional<TimestampTz> check_at{};
  Value origin = kNull;

  // Only for a repeating event: its row in idem.event_schedule, and the pause after this delivery.
  std::optional<Digest> schedule{};
  Duration pause = 0;

  ItemPointerData row{};

  [[nodiscard]] bool is_prepared() const { return check_at.has_value(); }
  [[nodiscard]] bool is_dead() const { return !due_at && !is_prepared(); }
};

class ParkedTable {
 public:
  explicit ParkedTable(Access access);
  void close();

  // These go by the active snapshot.
  [[nodiscard]] Pass pass_due(std::string_view topic, TimestampTz time) const;
  void add_topics(Array<std::string_view> &topics) const;
  [[nodiscard]] Block block_on(Value topic, std::string_view key);
  [[nodiscard]] Array<ParkedEvent> of_key(Value topic, Value key) const;
  [[nodiscard]] Array<ParkedEvent> of_schedule(const Digest &schedule) const;

  // The event is good only during the call.
  template <typename Use>
  void for_each_of_topic(std::string_view topic, Use use) const {
    for_each(by_due, {text_is(1, text_value(topic))}, use);
  }
  template <typename Use>
  void for_each_to_check(TimestampTz time, Use use) const {
    for_each(by_check, {at_most(1, time)}, use);
  }

  // The event points into the tuple.
  [[nodiscard]] ParkedEvent read(HeapTuple tuple) const;

  // These wait for the event's writers.
  std::optional<ParkedEvent> lock_by_id(const Digest &id);
  std::optional<ParkedEvent> lock_by_receipt(int64 receipt);
  // False if another transaction has changed or locked it since it was read.
  bool try_lock(const ParkedEvent &event);

  void insert(const ParkedEvent &event);
  // The event must be locked.
  void update(const ParkedEvent &event);
  void remove(const ParkedEvent &event);

 private:
  enum Index : size_t { by_id, by_due, by_key, by_receipt, by_check, by_schedule };

  template <typename Use>
  void for_each(Index index, std::initializer_list<ScanKeyData> conditions, Use use) const {
    visit(table_, index, conditions, [&](HeapTuple tuple) { use(read(tuple)); });
  }
  [[nodiscard]] Array<ParkedEvent> copies(Index index,
                                          std::initializer_list<ScanKeyData> conditions) const;
  std::optional<ParkedEvent> lock(Index index, const ScanKeyData &match);

  Table table_;
  // Both serve block_on, which a fetch calls for every key.
  std::optional<Scan> key_scan_;
  bool has_keys_ = true;
};

}  // namespace idem::store
