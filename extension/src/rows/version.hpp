// The version column, as a condition of a guarded write.
#pragma once

#include "rows/answer.hpp"

namespace idem::rows {

// A NULL, which only a write that got around the trigger can leave, is version 0.
int64 version_of(const Table &table, Row row);

// The version that a caller expects, if any.
class ExpectedVersion {
 public:
  // Raises 55000 if one is given and the table's versions do not rise.
  ExpectedVersion(const Table &table, Value given);

  // " AND version = $1"
  void add_condition(Statement &sql) const;
  [[nodiscard]] std::optional<Answer> objection(Row row) const;

 private:
  const Table &table_;
  Value given_;
};

// The `changes` of a call, which must leave the version to its trigger.
Fields read_changes(const Table &table, Datum changes);

}  // namespace idem::rows
