#include "store/events/event_queue.hpp"

namespace idem::store {
namespace {

constexpr int kProcessBits = 10;

TableSpec event_spec{"event", event_row::kTypes, {"event_pkey"}};

// Whether the topic may hold a seq that the shared counter does not know of: one from before a
// restart, or from another server with another clock.
bool may_have_unknown_seq(std::string_view topic) {
  static std::pair<uint64, uint64> checked{};
  const std::pair current{U64FromFullTransactionId(GetTopFullTransactionId()), hash_key(topic)};
  const bool is_known = checked == current && shared().is_shared;
  checked = current;
  return !is_known;
}

}  // namespace

// A seq is a tick, which is the clock unless that stands still or goes back, and then some bits of
// the process id, which keep seqs apart without shared memory. A sequence would change what
// lastval() tells the caller, and logical replication would leave it behind.
int64 next_seq(TimestampTz time, int64 above) {
  // The lower half of a tick is left for insert_between.
  constexpr int kRoomBefore = 1 << (kProcessBits - 1);
  const auto lowest = static_cast<uint64>(std::max(time, (above >> kProcessBits) + 1));
  pg_atomic_uint64 &last_tick = shared().last_event_tick;
  uint64 last = pg_atomic_read_u64(&last_tick);
  while (!pg_atomic_compare_exchange_u64(&last_tick, &last, std::max(last + 1, lowest))) {
  }
  return static_cast<int64>(std::max(last + 1, lowest) << kProcessBits) + kRoomBefore +
         MyProcPid % kRoomBefore;
}

EventQueue::EventQueue(Access access) : table_{event_spec, access} {}

int64 EventQueue::append(Event event) {
  event.seq = next_seq(event.created_at);
  if (may_have_unknown_seq(bytes_of(event.topic.value))) {
    if (const std::optional<int64> last = last_position(table_, kBySeq, event.topic, event.seq)) {
      event.seq = next_seq(event.created_at, *last);
    }
  }
  insert(event);
  return event.seq;
}

// It stays close to its neighbour, since the next one is likely to go on its other side.
int64 EventQueue::insert_between(Event event, std::optional<int64> after, int64 before) {
  const int64 before_tick = (before >> kProcessBits << kProcessBits) - 1;
  const int64 floor = std::max(after.value_or(before_tick), before_tick);
  const int64 step = std::max<int64>((before - floor) / 8, 1);
  event.seq = floor == before_tick ? before - step : floor + step;
  if (event.seq <= floor || event.seq >= before) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("cannot keep the events of key \"%s\" in order",
                   c_string(bytes_of(event.key.value))),
            errdetail("Too many changes of its row were overtaken by a trigger's later change."),
            errhint("Update the rows in separate statements."));
  }
  insert(event);
  return event.seq;
}

void EventQueue::insert(const Event &event) {
  table_.insert(event_row::from_event(event));
  note_entry(table_, event.seq);
}

Pass EventQueue::pass(std::string_view topic) const {
  return {table_, kBySeq, topic};
}

void EventQueue::add_topics(Array<std::string_view> &topics) const {
  store::add_topics(table_, kBySeq, topics);
}

Event EventQueue::read(HeapTuple tuple) const {
  event_row::Row row;
  table_.read(tuple, row);
  return event_row::to_event(row);
}

// A fetch's events mostly lie side by side, so the next one is looked for a few entries on.
HeapTuple EventQueue::move_to(Scan &scan, Value topic, std::span<const int64> seqs, bool is_first) {
  const auto find_within = [&](int entries) -> HeapTuple {
    while (entries-- > 0 && scan.next_entry()) {
      if (DatumGetInt64(scan.entry_value(2)) == seqs.front()) {
        if (const Sighted *row = scan.next_version()) {
          return row->tuple;
        }
      }
    }
    return nullptr;
  };
  constexpr int kNear = 256;
  if (HeapTuple tuple = is_first ? nullptr : find_within(kNear)) {
    return tuple;
  }
  scan.seek({text_is(1, topic), at_least(2, seqs.front()), at_most(2, seqs.back())});
  return find_within(kNear);
}

}  // namespace idem::store
