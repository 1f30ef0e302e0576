// idem_adjust: moves a stock or a balance once for each ref.
#include "base/function.hpp"
#include "rows/guard.hpp"
#include "rows/ref.hpp"

extern "C" {
#include "utils/numeric.h"
}

namespace idem::rows {
namespace {

int compare_numbers(Datum a, Datum b) {
  return DatumGetInt32(DirectFunctionCall2(numeric_cmp, a, b));
}

const char *number_text(Datum number) {
  return DatumGetCString(DirectFunctionCall1(numeric_out, number));
}

const Column &adjustable_column(const Table &table, const char *name) {
  const Column &column = table.column(name);
  if (!is_integer_type(column.type) && column.type != NUMERICOID) {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("cannot adjust column \"%s\" of type %s", name, format_type_be(column.type)),
            errhint("Use smallint, integer, bigint or numeric, whose sums are exact."));
  }
  return column;
}

void refuse_key_or_version(const Table &table, const Column &column, const Ref &ref) {
  if (&column == table.version || ref.depends_on(column)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("cannot adjust column \"%s\", which is the row's key or version",
                   column.name.data()),
            errhint("Name the column that holds the stock or the balance."));
  }
}

void check_delta(const Column &column, Datum delta) {
  Numeric number = DatumGetNumeric(delta);
  if (numeric_is_nan(number) || numeric_is_inf(number)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid delta %s", number_text(delta)), errhint("Pass a finite number."));
  }
  if (column.type == NUMERICOID && column.typmod < 0) {
    return;
  }
  // A numeric's scale is the low 11 bits of its modifier, signed.
  const int32 scale =
      column.type == NUMERICOID ? (((column.typmod - VARHDRSZ) & 0x7ff) ^ 1024) - 1024 : 0;
  if (compare_numbers(DirectFunctionCall2(numeric_round, delta, Int32GetDatum(scale)), delta) !=
      0) {
    ereport(
        ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
        errmsg("column \"%s\" would round the delta %s", column.name.data(), number_text(delta)),
        errhint("Round it to %d decimal places first.", scale));
  }
}

struct Movement {
  const Column &column;
  Datum delta;
  // Below, at or above zero, as the delta is.
  int direction;
  // The min of a decrease or the max of an increase.
  Value bound;

  void add_sum(Statement &sql) const {
    sql << "(" << column.quoted << "::pg_catalog.numeric OPERATOR(pg_catalog.+) "
        << Parameter{NUMERICOID, value_of(delta)} << ")";
  }

  void add_condition(Statement &sql) const {
    // NaN counts as above every number, so it would pass any min.
    if (column.type == NUMERICOID) {
      sql << " AND " << column.quoted << " OPERATOR(pg_catalog.<>) 'NaN'::pg_catalog.numeric";
    }
    if (bound.isnull) {
      sql << " AND " << column.quoted << " IS NOT NULL";
      return;
    }
    add_sum(sql << " AND ");
    sql << (direction < 0 ? " OPERATOR(pg_catalog.>=) " : " OPERATOR(pg_catalog.<=) ")
        << Parameter{NUMERICOID, bound};
  }

  [[nodiscard]] std::optional<Answer> objection(const Target &target, Row row) const {
    const Value stored = row[column.position];
    if (stored.isnull) {
      ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
              errmsg("cannot adjust a null in column \"%s\"", column.name.data()),
              errdetail("%s has no value there.", name_row(target)),
              errhint("Set the column to a number first."));
    }
    const Datum amount =
        column.type == NUMERICOID
            ? stored.value
            : NumericGetDatum(int64_to_numeric(integer_of(column.type, stored.value)));
    if (numeric_is_nan(DatumGetNumeric(amount))) {
      ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
              errmsg("cannot adjust NaN in column \"%s\"", column.name.data()),
              errdetail("%s has no number there.", name_row(target)),
              errhint("Set the column to a number first."));
    }
    const Datum sum = DirectFunctionCall2(numeric_add, amount, delta);
    if (bound.isnull || compare_numbers(sum, bound.value) * direction <= 0) {
      return std::nullopt;
    }
    return Answer{"refused", row,
                  psprintf("has %s %s, which a change of %s would take %s %s", column.quoted,
                           number_text(amount), number_text(delta),
                           direction < 0 ? "below" : "above", number_text(bound.value))};
  }
};

Movement read_movement(const Table &table, const Arguments &arguments) {
  const Column &column =
      adjustable_column(table, NameStr(*DatumGetName(arguments.required(2, "col"))));
  const Datum delta = arguments.required(3, "delta");
  check_delta(column, delta);
  const int order = compare_numbers(delta, NumericGetDatum(int64_to_numeric(0)));
  const int direction = std::clamp(order, -1, 1);
  return {column, delta, direction,
          direction == 0 ? kNull : arguments.value(direction < 0 ? 5 : 6)};
}

}  // namespace

IDEM_FUNCTION(idem_adjust) {
  const Arguments arguments{fcinfo};
  const Target target = open_row(arguments);
  const Movement movement = read_movement(target.table, arguments);
  const std::string_view name = arguments.identifier(4, "ref");
  const Duration ttl = arguments.duration(7, "ttl");
  const Ref ref{target, movement.column, store::Space::adjustment, name};
  refuse_key_or_version(target.table, movement.column, ref);
  const Digest request = Hasher{}.add_bytes(canonical_text(NUMERICOID, movement.delta)).finish();

  Statement write = begin_update(target);
  movement.add_sum(write << movement.column.quoted << " = ");
  add_where_live(write, target);
  movement.add_condition(write);
  ref.add_condition(write);
  const auto objection = [&](const Found &found) -> std::optional<Answer> {
    const std::optional<store::StoredRecord> use = ref.find_use(found.row);
    if (!use) {
      return found.is_live ? movement.objection(target, found.row) : deleted_answer(found.row);
    }
    if (use->request == request) {
      return Answer{"duplicate", found.row};
    }
    const char *failure = psprintf("had another delta under ref \"%s\"", c_string(name));
    return Answer{"mismatch", nullptr, failure};
  };
  const Answer answer = guarded_write(target, write, objection);
  if (std::string_view{answer.outcome} == "applied") {
    ref.spend(answer.row, ttl, request);
  }
  return reply(fcinfo, target, answer);
}

}  // namespace idem::rows
