// What a claim's holder can do: idem_complete, idem_checkpoint, idem_renew and idem_release.
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/standing.hpp"

namespace idem::keys {
namespace {

[[noreturn]] void fail_not_holder(const RecordKey &key, const char *detail, const char *hint) {
  ereport(ERROR, errcode(kNotHolder),
          errmsg("this caller does not hold the claim on key \"%s\" in scope \"%s\"",
                 c_string(key.key), c_string(key.scope)),
          errdetail("%s", detail), errhint("%s", hint));
  pg_unreachable();
}

void check_holder(const RecordKey &key, const Record *record, std::optional<int32> attempt) {
  const char *claim_again = "Roll back, and call idem_claim to learn where the request stands.";
  if (record == nullptr) {
    fail_not_holder(key, "The key is not claimed.", claim_again);
  }
  if (record->status != Status::open) {
    fail_not_holder(
        key,
        record->status == Status::finished ? "The request is finished." : "The claim was released.",
        claim_again);
  }
  if (!attempt) {
    fail_not_holder(key, "It was claimed in another transaction, and no attempt was given.",
                    "Claim and complete in one transaction, between BEGIN and COMMIT, or pass the "
                    "attempt that idem_claim returned, as in attempt => 1.");
  }
  // The current number is not shown: knowing it is what makes a caller the holder.
  if (*attempt != record->attempt) {
    fail_not_holder(key, psprintf("Attempt %d is not the current one.", *attempt), claim_again);
  }
}

// The caller's claim on the scope and key in the first two arguments; the attempt is the last.
Holding holding_of(const Arguments &arguments) {
  require(Level::app);
  const RecordKey key = request_key(arguments);
  const std::optional<int32> attempt = arguments.optional_int(arguments.fcinfo->nargs - 1);
  require_writable("change a claim");
  if (const std::optional<Holding> own = own_holding(key)) {
    check_holder(key, &own->record, attempt.value_or(own->record.attempt));
    return *own;
  }
  const Slot slot = take(key);
  const StoredRecord *live = slot.live();
  check_holder(key, live, attempt);
  return {slot, *live};
}

}  // namespace

// Each reads its other arguments first: a cast is the user's code, and may itself touch claims.

IDEM_FUNCTION(idem_complete) {
  const Arguments arguments{fcinfo};
  const Body response = arguments.body(2, "response");
  const Value meta = arguments.json(3, "meta");
  Holding holding = holding_of(arguments);
  Record finished = finished_record(holding.record.ttl);
  finished.attempt = holding.record.attempt;
  finished.request = holding.record.request;
  finished.response = response;
  finished.meta = meta;
  holding.record = finished;
  save_holding(holding);
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_checkpoint) {
  const Arguments arguments{fcinfo};
  const Value step = text_value(arguments.identifier(2, "step"));
  const Value state = arguments.json(3, "state");
  Holding holding = holding_of(arguments);
  holding.record.resumable = true;
  holding.record.step = step;
  holding.record.state = state;
  start_lease(holding.record, holding.record.lease);
  save_holding(holding);
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_renew) {
  const Arguments arguments{fcinfo};
  const Duration lease = arguments.is_null(2) ? 0 : arguments.duration(2, "lease");
  Holding holding = holding_of(arguments);
  start_lease(holding.record, lease > 0 ? lease : holding.record.lease);
  save_holding(holding);
  PG_RETURN_VOID();
}

IDEM_FUNCTION(idem_release) {
  Holding holding = holding_of({fcinfo});
  holding.record.status = Status::released;
  start_lease(holding.record, 0);
  save_holding(holding);
  PG_RETURN_VOID();
}

}  // namespace idem::keys
