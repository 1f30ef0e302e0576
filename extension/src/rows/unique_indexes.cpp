// Which of a table's unique indexes can find a row, and which cover exactly the live rows.
#include "base/arguments.hpp"
#include "base/function.hpp"
#include "rows/table.hpp"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/rel.h"
}

namespace idem::rows {
namespace {

// The column that an expression is, or InvalidAttrNumber.
AttrNumber column_in(const void *expression) {
  while (IsA(expression, RelabelType)) {
    expression = static_cast<const RelabelType *>(expression)->arg;
  }
  return IsA(expression, Var) ? static_cast<const Var *>(expression)->varattno : InvalidAttrNumber;
}

AttrNumber column_tested(const Node *condition, NullTestType type) {
  const auto *test = reinterpret_cast<const NullTest *>(condition);
  return IsA(condition, NullTest) && test->nulltesttype == type ? column_in(test->arg)
                                                                : InvalidAttrNumber;
}

bool compares_with_live_code(const OpExpr &test, const Marker &marker) {
  if (list_length(test.args) != 2 || column_in(linitial(test.args)) != marker.column->number ||
      !IsA(lsecond(test.args), Const) || std::string_view{get_opname(test.opno)} != "=") {
    return false;
  }
  const auto *constant = static_cast<const Const *>(lsecond(test.args));
  Oid input = InvalidOid;
  Oid parameter = InvalidOid;
  getTypeInputInfo(constant->consttype, &input, &parameter);
  return !constant->constisnull &&
         datum_image_eq(constant->constvalue,
                        OidInputFunctionCall(input, pstrdup(marker.live_code), parameter, -1),
                        constant->constbyval, constant->constlen);
}

// The server has already turned `= false` into NOT. The planner does not know that the remaining
// spellings agree, so a statement has to use the index's own.
const char *boolean_live_test(const Node *condition, const Marker &marker) {
  const Column &column = *marker.column;
  const bool is_coded = marker.kind == Marker::Kind::coded;
  bool live = false;
  if (is_coded && !parse_bool(marker.live_code, &live)) {
    return nullptr;
  }
  const bool false_is_all = !live && (is_coded || column.not_null);
  if (live && column_in(condition) == column.number) {
    return column.quoted;
  }
  if (is_notclause(condition) && column_in(get_notclausearg(condition)) == column.number) {
    return false_is_all ? psprintf("NOT %s", column.quoted) : nullptr;
  }
  const auto *test = reinterpret_cast<const BooleanTest *>(condition);
  if (!IsA(condition, BooleanTest) || column_in(test->arg) != column.number) {
    return nullptr;
  }
  const char *form = test->booltesttype == IS_TRUE && live            ? "TRUE"
                     : test->booltesttype == IS_FALSE && false_is_all ? "FALSE"
                     : test->booltesttype == IS_NOT_TRUE && !is_coded ? "NOT TRUE"
                                                                      : nullptr;
  return form != nullptr ? psprintf("%s IS %s", column.quoted, form) : nullptr;
}

// SQL for the condition if it picks exactly the live rows, or else null.
const char *as_live_test(const Node *condition, const Marker &marker) {
  if (marker.column == nullptr) {
    return nullptr;
  }
  if (marker.column->type == BOOLOID) {
    return boolean_live_test(condition, marker);
  }
  const bool is_live_test =
      marker.kind == Marker::Kind::timestamp
          ? column_tested(condition, IS_NULL) == marker.column->number
          : IsA(condition, OpExpr) &&
                compares_with_live_code(*reinterpret_cast<const OpExpr *>(condition), marker);
  return is_live_test ? marker.live_test : nullptr;
}

// Finds the column under calls of one argument, such as lower(email), and writes those calls.
AttrNumber unwrap_calls(const Node *expression, Around &calls) {
  if (IsA(expression, RelabelType)) {
    const auto *cast = reinterpret_cast<const RelabelType *>(expression);
    const AttrNumber column = unwrap_calls(reinterpret_cast<const Node *>(cast->arg), calls);
    calls.after = psprintf("%s%s", calls.after, cast_to(cast->resulttype));
    return column;
  }
  const auto *call = reinterpret_cast<const FuncExpr *>(expression);
  if (!IsA(expression, FuncExpr) || list_length(call->args) != 1 || call->funcvariadic) {
    return column_in(expression);
  }
  const AttrNumber column = unwrap_calls(static_cast<const Node *>(linitial(call->args)), calls);
  const char *function = quote_qualified_identifier(
      get_namespace_name(get_func_namespace(call->funcid)), get_func_name(call->funcid));
  calls = {psprintf("%s(%s", function, calls.before), psprintf("%s)", calls.after)};
  return column;
}

bool read_parts(const Table &table, Relation index, UniqueIndex &unique) {
  const List *expressions = RelationGetIndexExpressions(index);
  int next_expression = 0;
  unique.parts = allocate<IndexPart>(IndexRelationGetNumberOfKeyAttributes(index));
  for (size_t i = 0; i < unique.parts.size(); ++i) {
    AttrNumber number = index->rd_index->indkey.values[i];
    const Node *expression = nullptr;
    Around calls;
    if (number == InvalidAttrNumber) {
      expression = static_cast<const Node *>(list_nth(expressions, next_expression++));
      number = unwrap_calls(expression, calls);
    }
    if (number <= InvalidAttrNumber) {
      return false;
    }
    const Column &column = table.column(number);
    const Oid equality = get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i],
                                             index->rd_opcintype[i], BTEqualStrategyNumber);
    unique.parts[i] = {
        &column, expression != nullptr ? psprintf("(%s)", calls(column.quoted)) : column.quoted,
        comparison(column, calls, expression != nullptr ? exprType(expression) : column.type,
                   equality, index->rd_indcollation[i])};
  }
  return true;
}

// A partial index will do if it leaves out only deleted rows, or NULLs that no key can match.
bool read_predicate(const Table &table, Relation index, UniqueIndex &unique) {
  const List *conditions = RelationGetIndexPredicate(index);
  unique.predicate = "true";
  for (int i = 0; i < list_length(conditions); ++i) {
    const auto *condition = static_cast<const Node *>(list_nth(conditions, i));
    const char *test = as_live_test(condition, table.marker);
    if (test != nullptr) {
      unique.live_test = test;
    } else {
      const AttrNumber number = column_tested(condition, IS_NOT_NULL);
      if (number <= InvalidAttrNumber || !unique.has(&table.column(number))) {
        return false;
      }
      test = psprintf("%s IS NOT NULL", table.column(number).quoted);
      unique.nulls_are_equal = false;
    }
    unique.predicate = psprintf("%s AND %s", unique.predicate, test);
  }
  return true;
}

bool is_usable(Relation index) {
  return index->rd_index->indisunique && index->rd_index->indisvalid &&
         index->rd_rel->relam == BTREE_AM_OID;
}

// Nothing in this order changes with a dump and restore.
bool is_better_key(const UniqueIndex &a, const UniqueIndex &b) {
  const auto rank = [](const UniqueIndex &index) {
    return std::array<size_t, 3>{!index.is_primary, index.live_test != nullptr, index.parts.size()};
  };
  return rank(a) != rank(b) ? rank(a) < rank(b)
                            : std::lexicographical_compare(
                                  a.parts.begin(), a.parts.end(), b.parts.begin(), b.parts.end(),
                                  [](const IndexPart &x, const IndexPart &y) {
                                    return x.column->position < y.column->position;
                                  });
}

}  // namespace

void read_unique_indexes(Table &table, Relation relation) {
  const List *oids = RelationGetIndexList(relation);
  const auto found = allocate<UniqueIndex>(list_length(oids));
  size_t count = 0;
  for (int i = 0; i < list_length(oids); ++i) {
    Relation index = index_open(list_nth_oid(oids, i), AccessShareLock);
    UniqueIndex unique{};
    unique.is_deferrable = !index->rd_index->indimmediate;
    table.has_deferrable_index |= unique.is_deferrable;
    unique.is_primary = index->rd_index->indisprimary;
    unique.nulls_are_equal = index->rd_index->indnullsnotdistinct;
    if (is_usable(index) && read_parts(table, index, unique) &&
        read_predicate(table, index, unique)) {
      found[count++] = unique;
    }
    index_close(index, AccessShareLock);
  }
  table.unique_indexes = found.first(count);
  std::sort(table.unique_indexes.begin(), table.unique_indexes.end(), is_better_key);
}

// (candidate, marker, live, within): whether a valid unique index covers just the live rows, or
// just those of them that index `within` covers.
IDEM_FUNCTION(idem_covers_live_rows) {
  const Arguments arguments{fcinfo};
  const Oid candidate = DatumGetObjectId(arguments.required(0, "candidate"));
  const Table &table = lock_and_describe(IndexGetRelation(candidate, false));
  const Marker marker = describe_marker(
      table.column(NameStr(*DatumGetName(arguments.required(1, "marker")))),
      arguments.is_null(2) ? nullptr : TextDatumGetCString(PG_GETARG_DATUM(2)), nullptr);

  const List *inherited = NIL;
  if (!arguments.is_null(3)) {
    Relation within = index_open(PG_GETARG_OID(3), AccessShareLock);
    inherited = RelationGetIndexPredicate(within);
    index_close(within, AccessShareLock);
  }
  Relation index = index_open(candidate, AccessShareLock);
  const bool is_valid = is_usable(index);
  const List *conditions = RelationGetIndexPredicate(index);
  index_close(index, AccessShareLock);
  bool tests_liveness = false;
  for (int i = 0; i < list_length(conditions); ++i) {
    const auto *condition = static_cast<const Node *>(list_nth(conditions, i));
    if (as_live_test(condition, marker) != nullptr) {
      tests_liveness = true;
    } else if (!list_member(inherited, condition)) {
      PG_RETURN_BOOL(false);
    }
  }
  PG_RETURN_BOOL(is_valid && tests_liveness);
}

}  // namespace idem::rows
