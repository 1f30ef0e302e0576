// A state machine's graph.
#pragma once

#include "rows/values.hpp"

namespace idem::rows {

struct State {
  // NUL-terminated.
  std::string_view name;
  // Without the state itself.
  std::span<State *> next;
  // A new row may start in it.
  bool is_initial;
  // Paths start in it: an initial state or, if none were named, one that no edge enters.
  bool is_origin;
  // The names of the states that lead here, as a text[].
  Datum sources;

  [[nodiscard]] bool leads_to(const State *other) const {
    return std::find(next.begin(), next.end(), other) != next.end();
  }
};

struct Machine {
  const Column *column;
  // Null if changes of state are not announced.
  const char *topic;
  // In order of name.
  std::span<State> states;

  // Null for a name that is no state, and for null.
  [[nodiscard]] const State *find(const char *name) const;

  // Whether `state` can be reached, and only through `earlier`.
  [[nodiscard]] bool has_passed(const State &earlier, const State &state) const;

  // For messages: where a row in the state can go, or with null where a new row can start.
  [[nodiscard]] const char *list_next(const State *state) const;
};

Machine read_machine(const Column &column, const JsonbValue &setting);

// The name of the state that a column's value stands for, or null.
inline const char *state_name(const Column &column, Value value) {
  return value.isnull ? nullptr : canonical_text(column.type, value.value);
}

// For messages.
inline const char *quote_state(const char *name) {
  return name == nullptr ? "null" : psprintf("\"%s\"", name);
}

}  // namespace idem::rows
