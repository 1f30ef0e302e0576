// Declaring SQL-callable functions and returning their results.
#pragma once

#include "base/datum.hpp"

// Starts the definition of a SQL-callable function; usable inside a namespace.
#define IDEM_FUNCTION(name)                 \
  extern "C" {                              \
  PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
  PG_FUNCTION_INFO_V1(name);                \
  }                                         \
  extern "C" Datum name([[maybe_unused]] PG_FUNCTION_ARGS)

namespace idem {

// The one row of a function declared SETOF a composite type.
Datum single_row(FunctionCallInfo fcinfo, std::initializer_list<Value> columns);

// For functions that return any number of rows: begin_rows, then add_row for each, then return 0.
void begin_rows(FunctionCallInfo fcinfo);
void add_row(FunctionCallInfo fcinfo, std::span<const Value> columns);
inline void add_row(FunctionCallInfo fcinfo, std::initializer_list<Value> columns) {
  add_row(fcinfo, std::span{columns});
}

// For a row that is added later, when its values may be gone.
HeapTuple form_row(FunctionCallInfo fcinfo, std::span<const Value> columns);
void add_row(FunctionCallInfo fcinfo, HeapTuple row);

// Values split into the two arrays that the server's tuple functions take.
struct Columns {
  static constexpr size_t kMax = 24;

  explicit Columns(std::span<const Value> columns);

  std::array<Datum, kMax> values;
  std::array<bool, kMax> nulls;
};

}  // namespace idem
