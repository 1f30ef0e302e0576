// The rows of idem.abandoned. A plain view would do, but Citus reads a view's shards as the caller.
#include "base/clock.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/query.hpp"

namespace idem::store {

IDEM_FUNCTION(idem_abandoned_claims) {
  require(Level::monitor);
  static Query query{
      "SELECT scope, key, attempt, step, state, updated_at, lease_until, expires_at"
      " FROM idem.record WHERE space = 'r' AND (status = 'o' OR resumable)"
      " AND lease_until <= $1 AND expires_at > $1 ORDER BY lease_until",
      {TIMESTAMPTZOID},
      CURSOR_OPT_CUSTOM_PLAN};
  const Rows rows = run(query, {value_of(TimestampTzGetDatum(now()))}, Sees::snapshot);
  begin_rows(fcinfo);
  for (uint64 row = 0; row < rows.count; ++row) {
    add_row(fcinfo, std::span{rows.values + row * rows.width, static_cast<size_t>(rows.width)});
  }
  return 0;
}

}  // namespace idem::store
