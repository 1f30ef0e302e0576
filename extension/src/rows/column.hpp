// A column of a user's table, and the SQL that compares it with a value.
#pragma once

#include "rows/json.hpp"

namespace idem::rows {

// SQL that goes on either side of an operand. Every name in it is qualified, so that it means the
// same under any search_path.
struct Around {
  const char *before = "";
  const char *after = "";

  [[nodiscard]] const char *operator()(const char *operand) const {
    return psprintf("%s%s%s", before, operand, after);
  }
};

struct Column {
  // NUL-terminated.
  std::string_view name;
  const char *quoted;
  AttrNumber number;
  // Counts from 0 and skips dropped columns, as SELECT * does.
  int position;
  bool not_null;
  bool is_domain;
  // These describe a domain's base type.
  Oid type;
  int32 typmod;
  Oid collation;
  Oid input;
  Oid input_parameter;
  Oid output;
  // Around a value of `type`, tests that the column equals it.
  Around equals;
};

Column describe_column(const FormData_pg_attribute &attribute, int position);

inline bool is_integer_type(Oid type) {
  return type == INT2OID || type == INT4OID || type == INT8OID;
}

// "::schema.type"
const char *cast_to(Oid type);

// Tests that function(column) equals function(value). `result` is the function's type.
Around comparison(const Column &column, Around function, Oid result, Oid equality, Oid collation);

}  // namespace idem::rows
