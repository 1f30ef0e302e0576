// idem_claim, idem_takeover and idem_lookup.
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "base/waiting.hpp"
#include "keys/standing.hpp"

extern "C" {
#include "access/xlog.h"
}

namespace idem::keys {
namespace {

// An open transaction has no lease to go by, and is usually over soon.
constexpr Duration kRetryAfterUncommitted = kSecond;

// The holder of a stored claim sends no signal, and has no lock to wait for.
constexpr Duration kLeasePollInterval = 10 * kMillisecond;

struct Answer {
  const char *outcome;
  Body response{};
  Value meta = kNull;
  Value attempt = kNull;
  Value step = kNull;
  Value state = kNull;
  Value retry_after = kNull;
};

Datum answer_row(FunctionCallInfo fcinfo, const Answer &answer) {
  return single_row(
      fcinfo, {text_value(answer.outcome), answer.response.text, answer.response.bytes, answer.meta,
               answer.attempt, answer.step, answer.state, answer.retry_after});
}

Answer in_progress(Duration retry_after) {
  return {.outcome = "in_progress", .retry_after = value_of(interval_of(retry_after))};
}

// What to say of a key that is finished or held, whoever asks. Leaves the slot if there is an
// answer.
std::optional<Answer> answer_if_unavailable(Slot &slot, Standing standing, TimestampTz time) {
  if (!slot.busy && (standing == Standing::free || standing == Standing::abandoned)) {
    return std::nullopt;
  }
  leave(slot);
  const StoredRecord *live = slot.live(time);
  if (standing == Standing::finished) {
    await_durable(live->written_by);
    return Answer{.outcome = "replay", .response = live->response, .meta = live->meta};
  }
  const bool lease_runs = standing == Standing::leased && live->lease_until > time;
  return in_progress(lease_runs ? between(time, live->lease_until) : kRetryAfterUncommitted);
}

// `abandoned` is the record to resume, or null to start afresh.
Answer start_attempt(Slot &slot, const StoredRecord *abandoned, Record draft) {
  require_writable("claim a key");
  draft.status = Status::open;
  draft.attempt = next_attempt(slot);
  if (abandoned != nullptr) {
    // The checkpoint must not be ahead of the rows that the caller can see.
    require_visible(abandoned->written_by);
    draft.resumable = true;
    draft.step = abandoned->step;
    draft.state = abandoned->state;
  }
  start_lease(draft, draft.lease);
  open_claim(slot, draft);
  return {.outcome = abandoned != nullptr ? "resumed" : "claimed",
          .attempt = value_of(Int32GetDatum(draft.attempt)),
          .step = draft.step,
          .state = draft.state};
}

// A caller that cannot claim must not make the key look held.
Slot slot_for_claim(const RecordKey &key) {
  return XactReadOnly ? peek(key) : try_take(key);
}

// Empty if it waited for the key's holder, and has to be asked again.
std::optional<Answer> claim_or_wait(const RecordKey &key, const Record &terms, Wait &wait) {
  Slot slot = slot_for_claim(key);
  const TimestampTz time = now();
  const Standing standing = standing_of(slot, time);
  const StoredRecord *bound = standing == Standing::free ? nullptr : slot.live(time);
  if (bound != nullptr && bound->request != terms.request) {
    leave(slot);
    return Answer{.outcome = "mismatch"};
  }
  const std::optional<Answer> answer = answer_if_unavailable(slot, standing, time);
  if (!answer) {
    return start_attempt(slot, bound, terms);
  }
  if (standing == Standing::finished || (bound != nullptr && bound->is_own()) || wait.left() == 0) {
    return answer;
  }
  // On a standby, the primary's transactions hold no lock whose wait could time out.
  if (!slot.busy || standing == Standing::leased || RecoveryInProgress()) {
    wait.pause(kLeasePollInterval);
  } else if (!await_holder(key, wait.left())) {
    wait = Wait{Channel{}, 0};
  }
  return std::nullopt;
}

Answer claim(const RecordKey &key, const Record &terms, Duration timeout) {
  if (is_own_claim(key)) {
    return in_progress(kRetryAfterUncommitted);
  }
  Wait wait{Channel{}, timeout};
  std::optional<Answer> answer = claim_or_wait(key, terms, wait);
  if (answer) {
    return *answer;
  }
  // The last look's answer stays in it, until the caller's context goes.
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem claim wait", ALLOCSET_SMALL_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  while (!answer) {
    MemoryContextReset(scratch);
    answer = claim_or_wait(key, terms, wait);
  }
  MemoryContextSwitchTo(caller);
  return *answer;
}

// Answers for a key without knowing its request. `if_abandoned` gets the slot and its record.
template <typename IfAbandoned>
Answer answer_by_key(const RecordKey &key, Slot (*open_slot)(const RecordKey &),
                     IfAbandoned if_abandoned) {
  if (is_own_claim(key)) {
    return in_progress(kRetryAfterUncommitted);
  }
  Slot slot = open_slot(key);
  const TimestampTz time = now();
  const Standing standing = standing_of(slot, time);
  if (const std::optional<Answer> answer = answer_if_unavailable(slot, standing, time)) {
    return *answer;
  }
  if (standing == Standing::abandoned) {
    return if_abandoned(slot, *slot.live(time));
  }
  leave(slot);
  return {.outcome = "unknown"};
}

}  // namespace

IDEM_FUNCTION(idem_claim) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const RecordKey key = request_key(arguments);
  Record terms{.lease = arguments.duration(4, "lease"), .ttl = arguments.duration(3, "ttl")};
  if (const Value request = arguments.json(2, "request"); !request.isnull) {
    terms.request = json_digest(request.value);
  }
  return answer_row(fcinfo, claim(key, terms, arguments.timeout(5, "wait")));
}

IDEM_FUNCTION(idem_takeover) {
  require(Level::admin);
  const auto resume = [](Slot &slot, const StoredRecord &abandoned) {
    return start_attempt(slot, &abandoned, abandoned);
  };
  return answer_row(fcinfo, answer_by_key(request_key({fcinfo}), slot_for_claim, resume));
}

IDEM_FUNCTION(idem_lookup) {
  require(Level::app);
  const auto describe = [](Slot & /*slot*/, const StoredRecord &abandoned) {
    return Answer{.outcome = "abandoned", .step = abandoned.step, .state = abandoned.state};
  };
  return answer_row(fcinfo, answer_by_key(request_key({fcinfo}), peek, describe));
}

}  // namespace idem::keys
