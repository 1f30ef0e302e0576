// One pass over every table whose rows expire, a batch at a time.
#pragma once

#include "base/clock.hpp"

namespace idem::purge {

class Sweep {
 public:
  // Removes a batch of the rows that had expired when the sweep was made. False when none is left.
  bool next_batch();

  [[nodiscard]] int64 removed() const { return removed_; }

 private:
  TimestampTz until_ = now();
  TimestampTz from_ = DT_NOBEGIN;
  size_t table_ = 0;
  int64 removed_ = 0;
};

}  // namespace idem::purge
