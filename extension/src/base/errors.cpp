#include "base/errors.hpp"

namespace idem {

void fail_outcome(const char *function, const char *outcome, const char *detail, const char *hint) {
  ereport(ERROR, errcode(kFailedOutcome),
          errmsg("%s failed with outcome \"%s\"", function, outcome), errdetail("%s", detail),
          errhint("%s", hint), err_generic_string(PG_DIAG_CONSTRAINT_NAME, outcome));
  pg_unreachable();
}

void fail_serialization(const char *detail) {
  ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
          errmsg("could not serialize access due to concurrent update"), errdetail("%s", detail),
          errhint("The transaction might succeed if retried."));
  pg_unreachable();
}

void require_writable(const char *action) {
  if (XactReadOnly) {
    ereport(ERROR, errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
            errmsg("cannot %s in a read-only transaction", action),
            errhint("Use a read-write transaction on the primary."));
  }
}

}  // namespace idem
