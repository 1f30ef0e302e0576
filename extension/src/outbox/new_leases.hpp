// The leases that one fetch takes on a topic's queue. All its events of a key are in one lease.
#pragma once

#include "store/events/lease_table.hpp"

namespace idem::outbox {

class NewLeases {
 public:
  // Call it in the order of the seqs. Returns the event's receipt.
  int64 add(int64 seq, uint64 key_hash, int32 attempt);
  // Whether a key has as many events as one fetch may take.
  [[nodiscard]] bool has_full_lease() const { return has_full_lease_; }
  void write(store::LeaseTable &table, Value topic, Duration duration) const;

 private:
  struct Draft {
    int64 id;
    Array<store::Loan> loans{};
    Array<int64> seqs{};
    Array<uint64> key_hashes{};
    Array<int32> attempts{};
  };

  Draft &draft_for(uint64 key_hash);

  Array<Draft> drafts_;
  Places drafts_of_keys_;
  bool has_full_lease_ = false;
};

}  // namespace idem::outbox
