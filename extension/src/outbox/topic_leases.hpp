// A topic's leases as one fetch sees them: which events and keys are taken, and which can be taken
// over. A lease that is not committed yet counts as taken.
#pragma once

#include "store/events/lease_table.hpp"

namespace idem::outbox {

class TopicLeases {
 public:
  // Reads them under the active snapshot.
  TopicLeases(store::LeaseTable &table, std::string_view topic);

  // Also marks the event's key as taken, since a restored lease may have hashed it differently.
  bool is_event_taken(int64 seq, uint64 key_hash);
  [[nodiscard]] bool is_key_taken(uint64 key_hash) const;

  // Locks the earlier leases of the event and its key. If another transaction is changing one of
  // them, returns false, and the key counts as taken.
  bool try_lock(int64 seq, uint64 key_hash);
  // After try_lock. Voids the earlier receipts of the event and its key, and returns its attempts.
  int32 take_over(int64 seq, uint64 key_hash);
  void save();

 private:
  struct Known {
    store::Lease lease;
    bool is_locked;
  };
  // What has an event or a key. The first is for all that are taken.
  struct Holder {
    size_t known;
    size_t place;
  };
  static constexpr size_t kTaken = 0;

  void add(const store::Lease &lease, bool is_pending, TimestampTz time);
  void hold(Places &places, uint64 number, size_t place);
  bool try_lock_holder(std::optional<size_t> holder);

  store::LeaseTable *table_;
  Array<Known> known_;
  Array<Holder> holders_;
  Places events_;
  Places keys_;
  Places overtaken_keys_;
};

}  // namespace idem::outbox
