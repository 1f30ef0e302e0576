#include "base/function.hpp"
#include "rows/guard.hpp"

namespace idem::rows {

IDEM_FUNCTION(idem_get) {
  const Target target = open_row(Arguments{fcinfo}, Reach::one_row, AccessShareLock);
  const Found found = find_row(target, RowLock::none);
  return reply_to_read(fcinfo, target,
                       found.row == nullptr ? kMissing
                       : found.is_live      ? Answer{"found", found.row}
                                            : deleted_answer(found.row));
}

}  // namespace idem::rows
