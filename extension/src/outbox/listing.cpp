// The rows of idem.events and idem.dead_events. In SQL they would be joins of tables whose sizes
// change a thousandfold between two ANALYZEs, just when somebody needs to look.
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/event_id.hpp"
#include "outbox/repeating.hpp"
#include "outbox/topics.hpp"
#include "store/events/event_queue.hpp"
#include "store/events/lease_table.hpp"

namespace idem::outbox {
namespace {

struct Progress {
  const char *status = "pending";
  int32 attempts = 0;
  std::optional<TimestampTz> next_attempt_at{};
  Value last_error = kNull;
  int64 held_back = 0;
};

const char *status_of(const store::ParkedEvent &event, TimestampTz time) {
  if (!event.due_at) {
    return event.is_prepared() ? "prepared" : "dead";
  }
  if (event.receipt && *event.due_at > time) {
    return "leased";
  }
  if (!event.last_error.isnull) {
    return "retrying";
  }
  return event.ready_at > time ? "delayed" : "pending";
}

class TopicListing {
 public:
  TopicListing(FunctionCallInfo fcinfo, std::string_view topic, bool only_dead)
      : fcinfo_{fcinfo}, topic_{topic}, only_dead_{only_dead} {}

  void list();

 private:
  struct BlockedKey {
    int64 first_seq;
    int64 followers;
  };

  void note_parked(const store::ParkedEvent &event);
  void note_lease(const store::Lease &lease);
  BlockedKey *blocked_key_of(const store::Event &event) const;
  void list_queued(const store::Event &event);
  void list_parked(const store::ParkedEvent &event);
  void add(const store::Event &event, const Progress &progress);

  FunctionCallInfo fcinfo_;
  std::string_view topic_;
  bool only_dead_;
  TimestampTz time_ = now();
  MemoryContext row_memory_ = nullptr;

  bool has_dead_key_ = false;
  Array<BlockedKey> blocked_keys_;
  Places blocked_key_places_;
  Array<Progress> loans_;
  Places loan_places_;
};

void TopicListing::list() {
  row_memory_ = AllocSetContextCreate(CurrentMemoryContext, "idem event row", ALLOCSET_SMALL_SIZES);
  store::EventQueue queue{store::Access::read};
  store::ParkedTable parked{store::Access::read};
  store::LeaseTable leases{store::Access::read};
  parked.for_each_of_topic(topic_, [&](const store::ParkedEvent &event) { note_parked(event); });
  if (!only_dead_ || has_dead_key_) {
    leases.for_each_visible(topic_, [&](const store::Lease &lease) { note_lease(lease); });
    queue.for_each(topic_, [&](HeapTuple tuple) { list_queued(queue.read(tuple)); });
  }
  parked.for_each_of_topic(topic_, [&](const store::ParkedEvent &event) { list_parked(event); });
  leases.close();
  parked.close();
  queue.close();
}

TopicListing::BlockedKey *TopicListing::blocked_key_of(const store::Event &event) const {
  const std::optional<size_t> place = blocked_key_places_.find(event.key_hash());
  return place ? &blocked_keys_[*place] : nullptr;
}

void TopicListing::note_parked(const store::ParkedEvent &event) {
  if (event.key.isnull || event.is_prepared()) {
    return;
  }
  has_dead_key_ = has_dead_key_ || event.is_dead();
  if (BlockedKey *key = blocked_key_of(event)) {
    *key = {std::min(key->first_seq, event.seq), key->followers + 1};
  } else {
    blocked_key_places_.set(event.key_hash(), blocked_keys_.size());
    blocked_keys_.add({event.seq, 0});
  }
}

void TopicListing::note_lease(const store::Lease &lease) {
  for (size_t place = 0; place < lease.loans.size(); ++place) {
    if (lease.remembers(place)) {
      const bool is_out =
          lease.loans[place] == store::Loan::outstanding && lease.expires_at > time_;
      loan_places_.set(lease.seqs[place], loans_.size());
      loans_.add({is_out ? "leased" : "pending", lease.attempts_made(place),
                  is_out ? std::optional{lease.expires_at} : std::nullopt});
    }
  }
}

void TopicListing::list_queued(const store::Event &event) {
  const std::optional<size_t> loan = loan_places_.find(event.seq);
  Progress progress = loan ? loans_[*loan] : Progress{};
  if (BlockedKey *key = blocked_key_of(event)) {
    ++key->followers;
    progress.status = "held";
  }
  if (!only_dead_) {
    add(event, progress);
  }
}

void TopicListing::list_parked(const store::ParkedEvent &event) {
  if ((only_dead_ && !event.is_dead()) || is_cancelled(event)) {
    return;
  }
  const BlockedKey *key = blocked_key_of(event);
  add(event, {status_of(event, time_), event.attempts, event.due_at, event.last_error,
              key != nullptr && key->first_seq == event.seq ? key->followers : 0});
}

void TopicListing::add(const store::Event &event, const Progress &progress) {
  MemoryContext caller = MemoryContextSwitchTo(row_memory_);
  const auto &[status, attempts, next_attempt_at, last_error, held_back] = progress;
  const Datum created_at = TimestampTzGetDatum(event.created_at);
  add_row(fcinfo_,
          {id_text(event.id), event.topic, event.key, text_value(status), value_of(created_at),
           value_of(DirectFunctionCall2(timestamp_mi, TimestampTzGetDatum(time_), created_at)),
           value_of(Int32GetDatum(attempts)),
           next_attempt_at ? value_of(TimestampTzGetDatum(*next_attempt_at)) : kNull, last_error,
           value_of(Int64GetDatum(held_back))});
  MemoryContextSwitchTo(caller);
  MemoryContextReset(row_memory_);
}

}  // namespace

IDEM_FUNCTION(idem_list_events) {
  require(Level::monitor);
  const bool only_dead = Arguments{fcinfo}.flag(0, "only_dead");
  begin_rows(fcinfo);
  const Array<std::string_view> topics = TopicFilter::everything().topics();
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem event list", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  for (const std::string_view topic : topics) {
    TopicListing{fcinfo, topic, only_dead}.list();
    MemoryContextReset(scratch);
  }
  MemoryContextSwitchTo(caller);
  return 0;
}

}  // namespace idem::outbox
