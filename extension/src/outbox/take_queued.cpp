// Fetching from a topic's queue.
//
// The queue is read in order under one snapshot, which shows an event only with all that must go
// before it. Each of those is leased, parked, or met first, so a key is free exactly when no lease
// and no parked event has it. Fetchers of one topic take turns at choosing, under a lock that they
// drop before they return: from then on the uncommitted lease keeps the others off.
#include "base/key_lock.hpp"
#include "outbox/batch.hpp"
#include "outbox/event_id.hpp"
#include "outbox/topic_leases.hpp"
#include "store/event_queue.hpp"
#include "store/parked_table.hpp"

namespace idem::outbox {
namespace {

class QueueReader {
 public:
  explicit QueueReader(std::string_view topic) : topic_{topic}, topic_value_{text_value(topic)} {}

  std::optional<TimestampTz> read(Batch *batch);
  void close();

 private:
  void take(HeapTuple tuple, uint64 key_hash, int32 attempt, Batch &batch);
  void write_lease(Duration duration);

  std::string_view topic_;
  Value topic_value_;
  store::EventQueue queue_{store::Access::read};
  store::ParkedTable parked_{store::Access::read};
  store::LeaseTable lease_table_;

  int64 lease_id_ = new_receipt_base();
  Array<store::Loan> loans_;
  Array<int64> seqs_;
  Array<uint64> key_hashes_;
  Array<int32> attempts_;
};

std::optional<TimestampTz> QueueReader::read(Batch *batch) {
  TopicLeases leases{lease_table_, topic_};
  const auto block_on = [&](std::string_view key, uint64 hash) {
    return leases.is_key_taken(hash) ? store::Block::for_now : parked_.block_on(topic_value_, key);
  };
  store::Pass pass = queue_.pass(topic_);
  pass.wake_keys(block_on);
  std::optional<TimestampTz> waiting_since;
  while (const store::Sighted *row = pass.next()) {
    const store::Event event = queue_.read(row->tuple);
    const std::string_view key = event.key.isnull ? "" : bytes_of(event.key.value);
    const uint64 hash = event.key.isnull ? store::kNoKey : store::hash_key(key);
    if (leases.is_event_taken(event.seq, hash) ||
        (hash != store::kNoKey && pass.shelve_if_blocked(key, hash, block_on))) {
      continue;
    }
    if (batch == nullptr) {
      waiting_since = event.created_at;
      break;
    }
    if (leases.try_lock(event.seq, hash) && batch->make_room(event)) {
      take(row->tuple, hash, leases.take_over(event.seq, hash) + 1, *batch);
    }
    if (batch->is_full) {
      break;
    }
  }
  pass.finish();
  if (!seqs_.empty()) {
    leases.save();
    write_lease(batch->lease);
  }
  return waiting_since;
}

void QueueReader::take(HeapTuple tuple, uint64 key_hash, int32 attempt, Batch &batch) {
  const store::Event event = queue_.read(heap_copytuple(tuple));
  batch.add({event, attempt, lease_id_ + static_cast<int64>(seqs_.size()),
             HeapTupleHeaderGetXmin(tuple->t_data)});
  loans_.add(store::Loan::outstanding);
  seqs_.add(event.seq);
  key_hashes_.add(key_hash);
  attempts_.add(attempt);
}

void QueueReader::write_lease(Duration duration) {
  const TimestampTz time = now();
  lease_table_.insert({lease_id_, time, after(time, duration), topic_value_, loans_, seqs_,
                       key_hashes_, attempts_});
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
