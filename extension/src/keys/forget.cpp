#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/standing.hpp"

namespace idem::keys {

IDEM_FUNCTION(idem_forget) {
  require(Level::admin);
  const RecordKey key = request_key({fcinfo});
  require_writable("forget a key");
  const bool was_claimed = is_own_claim(key);
  Slot slot = take(key);
  if (!drop_claim(key)) {
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("cannot forget key \"%s\" in scope \"%s\" here", c_string(key.key),
                   c_string(key.scope)),
            errdetail("This transaction claimed it before the current savepoint."),
            errhint("Release the savepoint first, or use another transaction."));
  }
  const bool was_known = was_claimed || slot.live() != nullptr;
  erase(slot);
  PG_RETURN_BOOL(was_known);
}

}  // namespace idem::keys
