// idem.event: the events that have not failed yet, in order. A row is written once and removed
// once.
#pragma once

#include "store/events/event.hpp"
#include "store/events/pass.hpp"

namespace idem::store {

class EventQueue {
 public:
  explicit EventQueue(Access access);
  void close() { table_.close(); }

  // Gives the event a seq above that of every event which this transaction can know of.
  int64 append(Event event);
  // Gives it a seq between two that this transaction was given. There is room for 20 or more ahead
  // of each appended event.
  int64 insert_between(Event event, std::optional<int64> after, int64 before);

  // These go by the active snapshot.
  [[nodiscard]] Pass pass(std::string_view topic) const;
  template <typename Use>
  void for_each(std::string_view topic, Use use) const {
    visit(table_, kBySeq, {text_is(1, text_value(topic))}, use);
  }
  void add_topics(Array<std::string_view> &topics) const;

  // The event points into the tuple.
  [[nodiscard]] Event read(HeapTuple tuple) const;

  // Removes the events that have these seqs, which rise, after showing each to `before_removal`.
  // The caller has locked their lease.
  template <typename Action>
  void remove(Value topic, std::span<const int64> seqs, Action before_removal) {
    begin_latest_snapshot();
    Scan scan{table_, kBySeq};
    for (size_t i = 0; i < seqs.size(); ++i) {
      if (HeapTuple tuple = move_to(scan, topic, seqs.subspan(i), i == 0)) {
        before_removal(tuple);
        table_.remove(tuple->t_self);
      }
    }
    scan.end();
    end_latest_snapshot();
  }

 private:
  static constexpr size_t kBySeq = 0;

  void insert(const Event &event);
  static HeapTuple move_to(Scan &scan, Value topic, std::span<const int64> seqs, bool is_first);

  Table table_;
};

// A seq for an event that starts out parked.
int64 next_seq(TimestampTz time, int64 above = 0);

}  // namespace idem::store
