// idem_grant and idem_revoke. Only the tables' owner can grant on them, so these act as that role.
#include "base/arguments.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/query.hpp"

namespace idem::store {

IDEM_FUNCTION(idem_grant) {
  require(Level::admin);
  const Arguments arguments{fcinfo};
  const Datum role = arguments.required(0, "role");
  const Datum level = arguments.required(1, "level");
  level_named(bytes_of(level));
  static Query query{"SELECT idem.grant_level($1, $2)", {NAMEOID, TEXTOID}};
  run(query, {value_of(role), value_of(level)});
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_revoke) {
  require(Level::admin);
  static Query query{"SELECT idem.revoke_levels($1)", {NAMEOID}};
  run(query, {value_of(Arguments{fcinfo}.required(0, "role"))});
  PG_RETURN_VOID();
}

}  // namespace idem::store
