// Planner support for idem_once and idem_once_each. Only the planner can still tell an argument
// that changes from row to row from one that is fixed for the statement.
#include "base/function.hpp"
#include "base/privileges.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
#include "utils/syscache.h"
}

namespace idem::keys {
namespace {

const SupportRequestSimplify *simplify_request(FunctionCallInfo fcinfo) {
  const auto *request = reinterpret_cast<const Node *>(PG_GETARG_POINTER(0));
  return IsA(request, SupportRequestSimplify)
             ? reinterpret_cast<const SupportRequestSimplify *>(request)
             : nullptr;
}

// Whether the scope or the key uses a column of this query or of one around it.
bool is_keyed_by_column(const SupportRequestSimplify &request) {
  const List *arguments = request.fcall->args;
  const int levels = request.root == nullptr ? 0 : static_cast<int>(request.root->query_level);
  for (int level = 0; level <= levels; ++level) {
    if (contain_vars_of_level(static_cast<Node *>(linitial(arguments)), level) ||
        contain_vars_of_level(static_cast<Node *>(lsecond(arguments)), level)) {
      return true;
    }
  }
  return false;
}

}  // namespace

IDEM_FUNCTION(idem_plan_once) {
  const SupportRequestSimplify *request = simplify_request(fcinfo);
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
// when the plan asks again. A batch for each row is a new question each time.
IDEM_FUNCTION(idem_plan_once_each) {
  const SupportRequestSimplify *request = simplify_request(fcinfo);
  if (request == nullptr || is_keyed_by_column(*request)) {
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
