// Fetching from a topic's queue.
//
// The queue is read in order under one snapshot, which shows an event only with all that must go
// before it. Each of those is leased, parked, or met first, so a key is free exactly when no lease
// and no parked event has it. Fetchers of one topic take turns at choosing, under a lock that they
// drop before they return: from then on the uncommitted lease keeps the others off.
#include "base/key_lock.hpp"
#include "outbox/batch.hpp"
#include "outbox/new_leases.hpp"
#include "outbox/topic_leases.hpp"
#include "store/events/event_queue.hpp"
#include "store/events/parked_table.hpp"

namespace idem::outbox {
namespace {

class QueueReader {
 public:
  explicit QueueReader(std::string_view topic) : topic_{topic}, topic_value_{text_value(topic)} {}

  std::optional<TimestampTz> read(Batch *batch);
  void close();

 private:
  std::string_view topic_;
  Value topic_value_;
  store::EventQueue queue_{store::Access::read};
  store::ParkedTable parked_{store::Access::read};
  store::LeaseTable lease_table_{store::Access::write};
};

std::optional<TimestampTz> QueueReader::read(Batch *batch) {
  TopicLeases leases{lease_table_, topic_};
  const auto block_on = [&](std::string_view key, uint64 hash) {
    return leases.is_key_taken(hash) ? store::Block::for_now : parked_.block_on(topic_value_, key);
  };
  store::Pass pass = queue_.pass(topic_);
  pass.wake_keys(block_on);
  NewLeases new_leases;
  std::optional<TimestampTz> waiting_since;
  while (const store::Sighted *row = pass.next()) {
    const store::Event event = queue_.read(row->tuple);
    const uint64 hash = event.key_hash();
    if (leases.is_event_taken(event.seq, hash) ||
        (hash != store::kNoKey &&
         pass.shelve_if_blocked(bytes_of(event.key.value), hash, block_on))) {
      continue;
    }
    if (batch == nullptr) {
      waiting_since = event.created_at;
      break;
    }
    if (leases.try_lock(event.seq, hash) && batch->make_room(event)) {
      const int32 attempt = leases.take_over(event.seq, hash) + 1;
      batch->add({event, attempt, new_leases.add(event.seq, hash, attempt),
                  HeapTupleHeaderGetXmin(row->tuple->t_data)});
    }
    if (batch->is_full() || new_leases.has_full_lease()) {
      break;
    }
  }
  pass.finish();
  if (batch != nullptr) {
    leases.save();
    new_leases.write(lease_table_, topic_value_, batch->lease());
  }
  return waiting_since;
}

void QueueReader::close() {
  lease_table_.close();
  parked_.close();
  queue_.close();
}

}  // namespace

std::optional<TimestampTz> take_queued(std::string_view topic, Batch *batch) {
  QueueReader reader{topic};
  std::optional<Digest> turn;
  if (batch != nullptr) {
    turn = Hasher{}.add_byte('q').add_bytes(topic).finish();
    lock_key(*turn);
  }
  store::begin_latest_snapshot();
  const std::optional<TimestampTz> waiting_since = reader.read(batch);
  store::end_latest_snapshot();
  if (turn) {
    unlock_key(*turn);
  }
  reader.close();
  return waiting_since;
}

}  // namespace idem::outbox
