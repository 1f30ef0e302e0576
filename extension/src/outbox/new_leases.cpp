#include "outbox/new_leases.hpp"

#include "outbox/event_id.hpp"
#include "store/events/event.hpp"

namespace idem::outbox {
namespace {

// A row of this many needs no toast, and is cheap to rewrite when its events are settled singly.
constexpr size_t kEventsPerLease = 80;
// Only one key's events make a row longer. Unbounded, settling them singly would be quadratic.
constexpr size_t kMostEventsPerLease = 1000;

}  // namespace

NewLeases::Draft &NewLeases::draft_for(uint64 key_hash) {
  if (const std::optional<size_t> place = drafts_of_keys_.find(key_hash)) {
    return drafts_[*place];
  }
  if (drafts_.empty() || drafts_.back().seqs.size() >= kEventsPerLease) {
    drafts_.add({new_receipt_base()});
  }
  if (key_hash != store::kNoKey) {
    drafts_of_keys_.set(key_hash, drafts_.size() - 1);
  }
  return drafts_.back();
}

int64 NewLeases::add(int64 seq, uint64 key_hash, int32 attempt) {
  Draft &draft = draft_for(key_hash);
  const int64 receipt = draft.id + static_cast<int64>(draft.seqs.size());
  draft.loans.add(store::Loan::outstanding);
  draft.seqs.add(seq);
  draft.key_hashes.add(key_hash);
  draft.attempts.add(attempt);
  has_full_lease_ = has_full_lease_ || draft.seqs.size() == kMostEventsPerLease;
  return receipt;
}

void NewLeases::write(store::LeaseTable &table, Value topic, Duration duration) const {
  const TimestampTz time = now();
  for (const Draft &draft : drafts_) {
    table.insert({draft.id, time, after(time, duration), topic, draft.loans, draft.seqs,
                  draft.key_hashes, draft.attempts});
  }
}

}  // namespace idem::outbox
