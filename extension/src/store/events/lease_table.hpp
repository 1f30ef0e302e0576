// idem.event_lease: each row has some of the events that one fetch took from a topic's queue.
// Whoever changes what becomes of those events locks that row first.
#pragma once

#include "store/events/pass.hpp"

extern "C" {
#include "access/htup_details.h"
}

namespace idem::store {

// The letters are stored.
enum class Loan : char {
  // The event's receipt is good, even after the lease has run out.
  outstanding = 'o',
  // The event has left the queue, or a later lease has it.
  settled = 's',
  // These wait for the next fetch, and are kept for their count of attempts.
  lapsed = 'l',
  returned = 'r',
};

// A receipt is a lease's id plus the event's place in it.
inline constexpr int64 kMaxLeasedEvents = 1 << 16;

// Each span has an element for each event, in the order of their seqs.
struct Lease {
  int64 id = 0;
  TimestampTz taken_at = 0;
  TimestampTz expires_at = 0;
  Value topic = kNull;
  std::span<Loan> loans{};
  std::span<const int64> seqs{};
  std::span<const uint64> key_hashes{};
  std::span<const int32> attempts{};
  // What it was read from.
  HeapTuple tuple = nullptr;

  // The attempts that count, if the event is fetched again.
  [[nodiscard]] int32 attempts_made(size_t place) const {
    return attempts[place] - (loans[place] == Loan::returned ? 1 : 0);
  }
  // Whether the event is still in the queue, with attempts that only this lease has a record of.
  [[nodiscard]] bool remembers(size_t place) const {
    return loans[place] != Loan::settled && attempts_made(place) > 0;
  }
};

class LeaseTable {
 public:
  explicit LeaseTable(Access access);
  void close() { table_.close(); }

  // Calls `use` with each lease that the active snapshot shows or may show later, and whether it is
  // the latter.
  template <typename Use>
  void for_each(std::string_view topic, Use use) const {
    Pass pass{table_, by_topic, topic, std::nullopt, Pending::shown};
    while (const Sighted *row = pass.next()) {
      use(read(heap_copytuple(row->tuple)), TransactionIdIsValid(row->pending_writer));
    }
    pass.finish();
  }

  template <typename Use>
  void for_each_visible(std::string_view topic, Use use) const {
    visit(table_, by_topic, {text_is(1, text_value(topic))},
          [&](HeapTuple tuple) { use(read(tuple)); });
  }

  // Waits for the lease's writers.
  std::optional<Lease> lock(int64 id);
  // False if another transaction has changed or locked it since it was read.
  bool try_lock(const Lease &lease);

  void insert(const Lease &lease);
  // Writes a locked lease's loans and expiry, or removes it if nothing in it is left to remember.
  void save(const Lease &lease);

 private:
  enum Index : size_t { by_id, by_topic };

  [[nodiscard]] Lease read(HeapTuple tuple) const;

  Table table_;
};

}  // namespace idem::store
