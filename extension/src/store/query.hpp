// SQL on the idem tables, run as their owner with search_path pinned to pg_catalog.
#pragma once

#include "base/datum.hpp"

extern "C" {
#include "executor/spi.h"
}

namespace idem::store {

// Keep each in a static variable, so that it is planned once.
struct Query {
  const char *sql;
  // The parameters' types; the rest stay InvalidOid.
  std::array<Oid, 24> types{};
  // Citus can plan most statements only once it knows their parameters.
  int plan_mode = CURSOR_OPT_GENERIC_PLAN;
  SPIPlanPtr plan = nullptr;
};

// A query's result, in the caller's memory context.
struct Rows {
  // Rows returned or, without RETURNING, changed.
  uint64 count = 0;
  int width = 0;
  Value *values = nullptr;

  [[nodiscard]] Value at(uint64 row, int column) const { return values[row * width + column]; }
};

// Which commits a query sees. The two are the same at READ COMMITTED.
enum class Sees { snapshot, latest };

// Parameters must be of built-in types: converting a user's value is the caller's business.
Rows run(Query &query, std::span<const Value> parameters, Sees sees = Sees::latest);

inline Rows run(Query &query, std::initializer_list<Value> parameters = {},
                Sees sees = Sees::latest) {
  return run(query, std::span{parameters}, sees);
}

}  // namespace idem::store
