#include "outbox/topic_leases.hpp"

#include "store/events/event.hpp"

namespace idem::outbox {

using store::kNoKey;
using store::Loan;

TopicLeases::TopicLeases(store::LeaseTable &table, std::string_view topic) : table_{&table} {
  holders_.add({});
  const TimestampTz time = now();
  table.for_each(topic,
                 [&](const store::Lease &lease, bool is_pending) { add(lease, is_pending, time); });
}

void TopicLeases::add(const store::Lease &lease, bool is_pending, TimestampTz time) {
  known_.add({lease, false});
  const bool is_running = is_pending || lease.expires_at > time;
  for (size_t place = 0; place < lease.loans.size(); ++place) {
    const uint64 key_hash = lease.key_hashes[place];
    const bool is_outstanding = lease.loans[place] == Loan::outstanding;
    if (is_outstanding && is_running) {
      events_.set(lease.seqs[place], kTaken);
      if (key_hash != kNoKey) {
        keys_.set(key_hash, kTaken);
      }
    } else if (!is_pending && lease.remembers(place)) {
      hold(events_, lease.seqs[place], place);
      if (is_outstanding && key_hash != kNoKey) {
        hold(keys_, key_hash, place);
      }
    }
  }
}

void TopicLeases::hold(Places &places, uint64 number, size_t place) {
  if (!places.find(number)) {
    places.set(number, holders_.size());
    holders_.add({known_.size() - 1, place});
  }
}

bool TopicLeases::is_event_taken(int64 seq, uint64 key_hash) {
  const bool is_taken = events_.find(seq) == kTaken;
  if (is_taken && key_hash != kNoKey) {
    keys_.set(key_hash, kTaken);
  }
  return is_taken;
}

bool TopicLeases::is_key_taken(uint64 key_hash) const {
  return keys_.find(key_hash) == kTaken;
}

bool TopicLeases::try_lock_holder(std::optional<size_t> holder) {
  if (!holder) {
    return true;
  }
  Known &known = known_[holders_[*holder].known];
  known.is_locked = known.is_locked || table_->try_lock(known.lease);
  return known.is_locked;
}

bool TopicLeases::try_lock(int64 seq, uint64 key_hash) {
  if (holders_.size() == 1 ||
      (try_lock_holder(events_.find(seq)) && try_lock_holder(keys_.find(key_hash)))) {
    return true;
  }
  if (key_hash != kNoKey) {
    keys_.set(key_hash, kTaken);
  }
  return false;
}

int32 TopicLeases::take_over(int64 seq, uint64 key_hash) {
  if (holders_.size() == 1) {
    return 0;
  }
  if (const std::optional<size_t> holder = keys_.find(key_hash)) {
    overtaken_keys_.set(key_hash, *holder);
  }
  const std::optional<size_t> holder = events_.find(seq);
  if (!holder) {
    return 0;
  }
  const store::Lease &lease = known_[holders_[*holder].known].lease;
  const int32 attempts = lease.attempts_made(holders_[*holder].place);
  lease.loans[holders_[*holder].place] = Loan::settled;
  return attempts;
}

void TopicLeases::save() {
  for (const auto &[lease, is_locked] : known_) {
    if (!is_locked) {
      continue;
    }
    for (size_t place = 0; place < lease.loans.size(); ++place) {
      if (lease.loans[place] == Loan::outstanding &&
          overtaken_keys_.find(lease.key_hashes[place])) {
        lease.loans[place] = Loan::lapsed;
      }
    }
    table_->save(lease);
  }
}

}  // namespace idem::outbox
