// SQL on a user's table, run with the caller's rights. Values go in as parameters, so a statement's
// text depends only on the table and the columns named, and its plan is kept.
#pragma once

#include "base/containers.hpp"
#include "rows/values.hpp"

namespace idem::rows {

struct Parameter {
  Oid type;
  Value value;
};

// One result row's values, in the caller's memory.
using Row = const Value *;

class Statement {
 public:
  Statement() { initStringInfo(&sql_); }
  explicit Statement(const Table &table) : Statement{} { is_partitioned_ = table.is_partitioned; }

  Statement &operator<<(std::string_view sql);
  Statement &operator<<(Parameter parameter);
  Statement &operator<<(const Field &field) {
    return *this << Parameter{field.column->type, field.value};
  }

  // May be called again.
  std::span<const Row> run();

 private:
  StringInfoData sql_{};
  Array<Parameter> parameters_;
  bool is_partitioned_ = false;
};

}  // namespace idem::rows
