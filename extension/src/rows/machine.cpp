#include "rows/machine.hpp"

extern "C" {
#include "utils/array.h"
}

namespace idem::rows {
namespace {

size_t member_count(const JsonbValue &container) {
  return container.type == jbvBinary ? JsonContainerSize(container.val.binary.data) : 0;
}

State *find_state(std::span<State> states, std::string_view name) {
  const auto found = std::lower_bound(
      states.begin(), states.end(), name,
      [](const State &state, std::string_view wanted) { return json_order(state.name, wanted); });
  return found != states.end() && found->name == name ? &*found : nullptr;
}

// Calls visit(state) for each state that a JSON array names.
template <typename Visit>
void for_each_named(std::span<State> states, const JsonbValue &names, Visit visit) {
  for_each_member(names, [&](std::string_view, const JsonbValue &name) {
    if (State *state = name.type == jbvString ? find_state(states, string_in(name)) : nullptr) {
      visit(*state);
    }
  });
}

void read_sources(std::span<State> states, bool names_initial) {
  const auto sources = allocate<List *>(states.size());
  for (const State &state : states) {
    const Datum name = text_value(state.name).value;
    for (const State *next : state.next) {
      List *&list = sources[next - states.data()];
      list = lappend(list, DatumGetPointer(name));
    }
  }
  for (size_t i = 0; i < states.size(); ++i) {
    const auto names = allocate<Datum>(list_length(sources[i]));
    for (size_t j = 0; j < names.size(); ++j) {
      names[j] = PointerGetDatum(list_nth(sources[i], static_cast<int>(j)));
    }
    states[i].sources = PointerGetDatum(construct_array(
        names.data(), static_cast<int>(names.size()), TEXTOID, -1, false, TYPALIGN_INT));
    states[i].is_origin = names_initial ? states[i].is_initial : names.empty();
    states[i].is_initial |= !names_initial;
  }
}

bool is_reachable(std::span<const State> states, const State &goal, const State *avoided) {
  const auto seen = allocate<bool>(states.size());
  const auto queue = allocate<const State *>(states.size());
  size_t length = 0;
  const auto visit = [&](const State *state) {
    if (state != avoided && !seen[state - states.data()]) {
      seen[state - states.data()] = true;
      queue[length++] = state;
    }
  };
  for (const State &state : states) {
    if (state.is_origin) {
      visit(&state);
    }
  }
  for (size_t i = 0; i < length; ++i) {
    std::for_each(queue[i]->next.begin(), queue[i]->next.end(), visit);
  }
  return seen[&goal - states.data()];
}

}  // namespace

// idem_machine_define has made every state a key of "transitions".
Machine read_machine(const Column &column, const JsonbValue &setting) {
  const JsonbValue transitions = member_of(setting, "transitions");
  const auto states = allocate<State>(member_count(transitions));
  size_t count = 0;
  for_each_member(transitions, [&](std::string_view name, const JsonbValue &) {
    states[count++].name = c_string(name);
  });
  count = 0;
  for_each_member(transitions, [&](std::string_view, const JsonbValue &names) {
    State &state = states[count++];
    const auto next = allocate<State *>(member_count(names));
    size_t edges = 0;
    for_each_named(states, names, [&](State &other) {
      if (&other != &state) {
        next[edges++] = &other;
      }
    });
    state.next = next.first(edges);
  });
  const JsonbValue initial = member_of(setting, "initial");
  for_each_named(states, initial, [](State &state) { state.is_initial = true; });
  read_sources(states, initial.type != jbvNull);
  return {&column, text_member(setting, "topic"), states};
}

const State *Machine::find(const char *name) const {
  return name == nullptr ? nullptr : find_state(states, name);
}

bool Machine::has_passed(const State &earlier, const State &state) const {
  return is_reachable(states, state, nullptr) && !is_reachable(states, state, &earlier);
}

const char *Machine::list_next(const State *state) const {
  StringInfo list = makeStringInfo();
  for (const State &other : states) {
    if (state == nullptr ? other.is_initial : state->leads_to(&other)) {
      appendStringInfo(list, "%s\"%s\"", list->len == 0 ? "" : ", ", other.name.data());
    }
  }
  return list->len == 0 ? "none" : list->data;
}

}  // namespace idem::rows
