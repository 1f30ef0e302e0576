// Between JSON and the values of a user's columns. All of it runs with the caller's rights.
#pragma once

#include "rows/table.hpp"

namespace idem::rows {

// A value to store is fitted to the column's length or scale, as INSERT would. One to search for
// stays exact, or 7.4 would find the row 7.
enum class Purpose { store, search };

struct Field {
  const Column *column;
  Value value;
};

using Fields = std::span<Field>;

// The members of a JSON object that parameter `name` gave, as values of the columns they name.
Fields read_fields(const Table &table, Datum object, const char *name, Purpose purpose);

const Field *find_field(Fields fields, const Column *column);

// What to_jsonb gives.
JsonbValue json_of(const Column &column, Value value);

// A smallint, integer or bigint.
int64 integer_of(Oid type, Datum value);

// A value's text, whatever the session's settings, and alike for the types that a key is commonly
// widened between.
const char *canonical_text(Oid type, Datum value);

}  // namespace idem::rows
