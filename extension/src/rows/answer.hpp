// What a guarded call returns: (outcome, version, data).
#pragma once

#include "rows/target.hpp"

namespace idem::rows {

struct Answer {
  const char *outcome;
  Row row = nullptr;
  // Set if what the caller asked for did not happen: why not, after name_row.
  const char *failure = nullptr;
};

inline constexpr Answer kMissing{"missing", nullptr, "does not exist"};

inline Answer deleted_answer(Row row) {
  return {"deleted", row, "is soft-deleted"};
}

// Returns the answer's row, or raises ID004 if it is a failure and the last argument, or_fail, is
// true.
Datum reply(FunctionCallInfo fcinfo, const Target &target, const Answer &answer);
// The same for a plain read, which confirms no write and so waits for no flush.
Datum reply_to_read(FunctionCallInfo fcinfo, const Target &target, const Answer &answer);

// The three result columns.
std::array<Value, 3> answer_columns(const Target &target, const Answer &answer);

}  // namespace idem::rows
