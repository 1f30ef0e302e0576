// idem_transition: moves a row along an edge of its state machine, or says why not.
#include "base/function.hpp"
#include "rows/guard.hpp"
#include "rows/machine.hpp"
#include "rows/ref.hpp"
#include "rows/version.hpp"

namespace idem::rows {
namespace {

const Machine &choose_machine(const Table &table, Value name) {
  const Column *column = name.isnull ? nullptr : &table.column(NameStr(*DatumGetName(name.value)));
  if (column == nullptr && table.machines.size() > 1) {
    ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
            errmsg("table %s has more than one state machine", table.name),
            errhint("Name its column with col."));
  }
  for (const Machine &machine : table.machines) {
    if (column == nullptr || machine.column == column) {
      return machine;
    }
  }
  ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
          errmsg("table %s has no state machine%s", table.name,
                 column == nullptr ? "" : psprintf(" on column \"%s\"", column->name.data())),
          errhint("Define one with idem_machine_define."));
  pg_unreachable();
}

struct Move {
  const Machine &machine;
  const char *to_name;
  // Null if to_name is no state.
  const State *to;
  // Null if the caller does not mind.
  const char *from_name;

  void add_assignment(Statement &sql) const {
    const Column &column = *machine.column;
    const Value state =
        to == nullptr ? kNull
                      : value_of(OidInputFunctionCall(column.input, const_cast<char *>(to_name),
                                                      column.input_parameter, -1));
    sql << column.quoted << " = " << Field{&column, state};
  }

  void add_condition(Statement &sql) const {
    sql << " AND " << machine.column->quoted
        << "::pg_catalog.text COLLATE pg_catalog.\"C\" OPERATOR(pg_catalog.=) ";
    // A null matches no row.
    if (from_name == nullptr) {
      sql << "ANY (" << Parameter{TEXTARRAYOID, to != nullptr ? value_of(to->sources) : kNull}
          << ")";
    } else {
      const State *from = machine.find(from_name);
      sql << Parameter{TEXTOID,
                       from != nullptr && from->leads_to(to) ? text_value(from_name) : kNull};
    }
  }

  [[nodiscard]] std::optional<Answer> objection(Row row, const ExpectedVersion &version) const {
    const char *name = state_name(*machine.column, row[machine.column->position]);
    if (from_name != nullptr && (name == nullptr || strcmp(name, from_name) != 0)) {
      return Answer{"stale", row,
                    psprintf("is in state %s, not \"%s\"", quote_state(name), from_name)};
    }
    if (const std::optional<Answer> stale = version.objection(row)) {
      return stale;
    }
    if (name != nullptr && strcmp(name, to_name) == 0) {
      return Answer{"already", row};
    }
    const State *state = machine.find(name);
    if (state != nullptr && state->leads_to(to)) {
      return std::nullopt;
    }
    if (state != nullptr && to != nullptr && machine.has_passed(*to, *state)) {
      return Answer{"passed", row};
    }
    return Answer{"illegal", row,
                  psprintf("cannot go from state %s to \"%s\"%s; its next states are: %s",
                           quote_state(name), to_name, to == nullptr ? ", which is no state" : "",
                           state != nullptr ? machine.list_next(state) : "none")};
  }
};

Fields read_other_changes(const Table &table, const Machine &machine, Value given,
                          const std::optional<Ref> &ref) {
  const Fields changes = given.isnull ? Fields{} : read_changes(table, given.value);
  if (find_field(changes, machine.column) != nullptr) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("changes must not name the state column \"%s\"", machine.column->name.data()),
            errhint("Leave it out: to_state sets it."));
  }
  for (const Field &change : changes) {
    if (ref && ref->depends_on(*change.column)) {
      ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
              errmsg("changes must not name the key column \"%s\" when there is a ref",
                     change.column->name.data()),
              errhint("A ref belongs to the row's key. Change the key in a call of its own."));
    }
  }
  return changes;
}

void refuse_state_in_key(const Machine &machine, const Ref &ref) {
  if (ref.depends_on(*machine.column)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot take a ref, since state column \"%s\" is part of the row's key",
                   machine.column->name.data()),
            errdetail("A ref belongs to the row's key, which each move would change."),
            errhint("Pass a version instead."));
  }
}

}  // namespace

IDEM_FUNCTION(idem_transition) {
  const Arguments arguments{fcinfo};
  const Target target = open_row(arguments);
  const Machine &machine = choose_machine(target.table, arguments.value(7));
  // A char(n) state comes back padded in the row's data.
  const Oid spelling = machine.column->type == BPCHAROID ? BPCHAROID : TEXTOID;
  const char *to_name = canonical_text(spelling, arguments.required(2, "to_state"));
  const Move move{machine, to_name, machine.find(to_name),
                  arguments.is_null(3) ? nullptr : canonical_text(spelling, PG_GETARG_DATUM(3))};
  const ExpectedVersion version{target.table, arguments.value(5)};
  std::optional<Ref> ref;
  if (const auto name = arguments.optional_identifier(6, "ref")) {
    ref.emplace(target, *machine.column, store::Space::transition, *name);
    refuse_state_in_key(machine, *ref);
  }

  Statement write = begin_update(target);
  move.add_assignment(write);
  add_assignments(write, read_other_changes(target.table, machine, arguments.value(4), ref), false);
  add_where_live(write, target);
  move.add_condition(write);
  version.add_condition(write);
  if (ref) {
    ref->add_condition(write);
  }
  bool is_duplicate = false;
  const Answer answer =
      guarded_write(target, write, [&](const Found &found) -> std::optional<Answer> {
        is_duplicate = ref && ref->find_use(found.row);
        if (is_duplicate) {
          return Answer{"duplicate", found.row};
        }
        return found.is_live ? move.objection(found.row, version) : deleted_answer(found.row);
      });
  if (ref && !is_duplicate && answer.failure == nullptr) {
    ref->spend(answer.row, kForever);
  }
  return reply(fcinfo, target, answer);
}

}  // namespace idem::rows
