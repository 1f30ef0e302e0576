// One pass over every table whose rows expire, a batch at a time.
#pragma once

#include "base/clock.hpp"

extern "C" {
#include "access/transam.h"
}

namespace idem::purge {

class Sweep {
 public:
  // Removes a batch of the rows that had expired when the sweep was made. False when none is left.
  bool next_batch();

  [[nodiscard]] int64 removed() const;

  // Once the batches have committed. See store/vacuum.hpp.
  void vacuum() const;

 private:
  TimestampTz until_ = now();
  TimestampTz from_ = DT_NOBEGIN;
  size_t table_ = 0;
  TransactionId began_at_ = ReadNextTransactionId();
  // By table.
  std::array<int64, 2> removed_{};
};

}  // namespace idem::purge
