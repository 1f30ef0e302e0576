// Planner support for idem_once and idem_once_each. Only the planner can still tell an argument
// that changes from row to row from one that is fixed for the statement.
#include "base/compat.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "utils/syscache.h"
}

namespace idem::keys {
namespace {

// A rule copies the statement's expressions into statements of its own, and the first would spend
// the keys of the rest.
void refuse_in_rule(const PlannerInfo *root, const char *function) {
  for (; root != nullptr; root = root->parent_root) {
    const QuerySource source = root->parse == nullptr ? QSRC_ORIGINAL : root->parse->querySource;
    if (source != QSRC_ORIGINAL && source != QSRC_PARSER) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("%s cannot be used in a statement that a rule rewrites", function),
              errdetail("The rule would spend the key, and the statement would find it spent."),
              errhint("Call it in a statement of its own, or use a trigger instead of the rule."));
    }
  }
}

const SupportRequestSimplify *simplify_request(FunctionCallInfo fcinfo, const char *function) {
  const auto *node = reinterpret_cast<const Node *>(PG_GETARG_POINTER(0));
  if (!IsA(node, SupportRequestSimplify)) {
    return nullptr;
  }
  const auto *request = reinterpret_cast<const SupportRequestSimplify *>(node);
  refuse_in_rule(request->root, function);
  return request;
}

// The planner's own count of levels leaves out the subqueries that it is about to flatten.
bool find_column(Node *node, void *first_level) {
  if (node == nullptr) {
    return false;
  }
  Index level = *static_cast<Index *>(first_level);
  if (IsA(node, Var)) {
    return castNode(Var, node)->varlevelsup >= level;
  }
  if (IsA(node, PlaceHolderVar) && castNode(PlaceHolderVar, node)->phlevelsup >= level) {
    return true;
  }
  level += IsA(node, Query) ? 1 : 0;
  return compat::any_child(node, find_column, &level);
}

// Whether the node uses a column of the query `level` levels up, or of one around that. For a node
// that is itself a query, level 0 is the one around it.
bool uses_column(void *node, Index level) {
  return find_column(static_cast<Node *>(node), &level);
}

bool is_keyed_by_column(const SupportRequestSimplify &request) {
  const List *arguments = request.fcall->args;
  return uses_column(linitial(arguments), 0) || uses_column(lsecond(arguments), 0);
}

int count_sources(const Node *from) {
  if (IsA(from, JoinExpr)) {
    const auto *join = reinterpret_cast<const JoinExpr *>(from);
    return count_sources(join->larg) + count_sources(join->rarg);
  }
  if (!IsA(from, FromExpr)) {
    return 1;
  }
  const List *items = reinterpret_cast<const FromExpr *>(from)->fromlist;
  int count = 0;
  for (int i = 0; i < list_length(items); ++i) {
    count += count_sources(static_cast<Node *>(list_nth(items, i)));
  }
  return count;
}

int count_sources(const Query &query) {
  return count_sources(reinterpret_cast<const Node *>(query.jointree));
}

bool is_called_in_from(const Query &query, Oid function) {
  for (int i = 0; i < list_length(query.rtable); ++i) {
    const List *calls = list_nth_node(RangeTblEntry, query.rtable, i)->functions;
    for (int j = 0; j < list_length(calls); ++j) {
      Node *call = list_nth_node(RangeTblFunction, calls, j)->funcexpr;
      if (IsA(call, FuncExpr) && castNode(FuncExpr, call)->funcid == function) {
        return true;
      }
    }
  }
  return false;
}

// As in SELECT idem_once_each('scope', array_agg(key)) FROM batch, which has one row.
bool is_one_aggregate(const SupportRequestSimplify &request) {
  Query *query = request.root->parse;
  return query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL &&
         !is_called_in_from(*query, request.fcall->funcid) &&
         !expression_returns_set(reinterpret_cast<Node *>(request.fcall->args)) &&
         !uses_column(query, 0);
}

// Whether some plan would make the call again for a row that it has already been made for.
bool may_be_repeated(const SupportRequestSimplify &request) {
  const Query &query = *request.root->parse;
  // With a third source, the row can be joined to that one first.
  if (is_called_in_from(query, request.fcall->funcid) && count_sources(query) > 2) {
    return true;
  }
  for (const PlannerInfo *outer = request.root->parent_root; outer != nullptr;
       outer = outer->parent_root) {
    // The planner is still at this level's WITH queries, and a volatile one's rows are kept.
    if (list_length(outer->cte_plan_ids) < list_length(outer->parse->cteList)) {
      return uses_column(outer->parse->cteList, 1);
    }
    if (outer->parse->hasSubLinks || count_sources(*outer->parse) > 1) {
      return true;
    }
  }
  return false;
}

}  // namespace

IDEM_FUNCTION(idem_plan_once) {
  const SupportRequestSimplify *request = simplify_request(fcinfo, "idem_once");
  if (request != nullptr && is_keyed_by_column(*request)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("idem_once cannot take its scope or key from a column"),
            errdetail("A join or a limit could spend the key of a row that it then drops."),
            errhint("Use idem_once_each, as in WHERE key IN (SELECT idem_once_each('scope', "
                    "ARRAY(SELECT key FROM batch)))."));
  }
  PG_RETURN_POINTER(nullptr);
}

// A batch that is fixed for the statement goes to idem.once_each_fixed, which repeats its answer
// when the plan asks again. A batch for each row is a new question each time, so no plan
// may ask it twice.
IDEM_FUNCTION(idem_plan_once_each) {
  const SupportRequestSimplify *request = simplify_request(fcinfo, "idem_once_each");
  if (request == nullptr || request->root == nullptr || request->root->parse == nullptr) {
    PG_RETURN_POINTER(nullptr);
  }
  if (is_keyed_by_column(*request) && !is_one_aggregate(*request)) {
    if (may_be_repeated(*request)) {
      ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
              errmsg("idem_once_each cannot take a batch from each row in a join or subquery"),
              errdetail("The plan could ask again for one row, and find its keys spent."),
              errhint("Make the call in a WITH query that joins nothing else, or pass one batch, "
                      "as in idem_once_each('scope', ARRAY(SELECT key FROM batch))."));
    }
    PG_RETURN_POINTER(nullptr);
  }
  const std::array<Oid, 3> types{TEXTOID, TEXTARRAYOID, INTERVALOID};
  auto *call = static_cast<FuncExpr *>(copyObjectImpl(request->fcall));
  call->funcid =
      GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("once_each_fixed"),
                      PointerGetDatum(buildoidvector(types.data(), types.size())),
                      ObjectIdGetDatum(get_namespace_oid(kSchema, false)));
  PG_RETURN_POINTER(call);
}

}  // namespace idem::keys
