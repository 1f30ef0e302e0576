// idem_barrier. A branch has two records: one for its step, and one for the decision that confirms
// or undoes the step. Each holds the op that wrote it, so an undo that comes first leaves its own
// name in the step's record, where the late step finds it.
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/slot.hpp"
#include "keys/statement_answer.hpp"

namespace idem::keys {
namespace {

enum class Phase { step, confirm, undo };

struct Op {
  std::string_view name;
  Phase phase;
  bool is_saga;
};

constexpr std::array kOps{
    Op{"action", Phase::step, true},  Op{"compensate", Phase::undo, true},
    Op{"try", Phase::step, false},    Op{"confirm", Phase::confirm, false},
    Op{"cancel", Phase::undo, false},
};

const Op &op_named(std::string_view name) {
  for (const Op &op : kOps) {
    if (op.name == name) {
      return op;
    }
  }
  ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
          errmsg("invalid op \"%s\"", c_string(name)),
          errhint("Use action or compensate in a saga, and otherwise try, confirm or cancel."));
  pg_unreachable();
}

const Op &op_of(const Record &record) {
  return op_named(bytes_of(record.response.text.value));
}

struct BarrierCall {
  std::string_view gid;
  std::string_view branch;
  const Op &op;
  Duration ttl;

  [[nodiscard]] RecordKey key(const char *record) const {
    return record_key(Space::barrier, gid,
                      psprintf("%s:%.*s", record, static_cast<int>(branch.size()), branch.data()));
  }

  [[nodiscard]] Record record() const {
    Record made = finished_record(ttl);
    made.response.text = text_value(op.name);
    return made;
  }

  [[noreturn]] void refuse(int sqlstate, const char *detail, const char *hint) const {
    ereport(ERROR, errcode(sqlstate),
            errmsg("op \"%s\" is not allowed on branch \"%s\" of transaction \"%s\"",
                   c_string(op.name), c_string(branch), c_string(gid)),
            errdetail("%s", detail), errhint("%s", hint));
    pg_unreachable();
  }

  [[noreturn]] void refuse_after(const Op &earlier) const {
    const char *detail = psprintf("The branch has had op \"%s\".", c_string(earlier.name));
    if (earlier.is_saga != op.is_saga) {
      refuse(ERRCODE_INVALID_PARAMETER_VALUE, detail,
             "Use either action and compensate, or try, confirm and cancel, on one branch.");
    }
    refuse(kOppositeDecided, detail, "A decision is final. Start a new transaction instead.");
  }
};

// Keeps the step's record for as long as its decision's, or a late step would run again.
void prolong_step(const RecordKey &key, Record step, TimestampTz until) {
  Slot slot = take(key);
  step.expires_at = until;
  save(slot, step);
}

// Confirms or undoes a step that ran. Null if the branch expired meanwhile.
const char *decide_branch(const BarrierCall &call, const Slot &step) {
  Slot slot = take(call.key("decision"));
  const TimestampTz time = now();
  if (step.live(time) == nullptr) {
    leave(slot);
    return nullptr;
  }
  if (const StoredRecord *decided = slot.live(time)) {
    leave(slot);
    await_durable(decided->written_by);
    if (op_of(*decided).phase != call.op.phase) {
      call.refuse_after(op_of(*decided));
    }
    return "duplicate";
  }
  // The caller is about to build on the step's rows, or to undo them.
  require_visible(step.stored->written_by);
  Record decision = call.record();
  decision.expires_at = std::max(decision.expires_at, step.stored->expires_at);
  save(slot, decision);
  if (decision.expires_at > step.stored->expires_at) {
    prolong_step(step.key, *step.stored, decision.expires_at);
  }
  return "run";
}

// Null if it has to be asked again.
const char *pass_barrier(const BarrierCall &call) {
  Slot step = take(call.key("step"));
  const StoredRecord *first = step.live();
  if (first == nullptr) {
    if (call.op.phase == Phase::confirm) {
      call.refuse(kOppositeDecided, "The branch has had no try.",
                  "Confirm a branch only after its try has committed.");
    }
    save(step, call.record());
    return call.op.phase == Phase::step ? "run" : "skip";
  }
  leave(step);
  const Op &earlier = op_of(*first);
  if (earlier.is_saga != call.op.is_saga) {
    call.refuse_after(earlier);
  }
  if (earlier.phase == Phase::step && call.op.phase != Phase::step) {
    return decide_branch(call, step);
  }
  await_durable(first->written_by);
  if (call.op.phase == Phase::confirm) {
    call.refuse_after(earlier);
  }
  return earlier.phase == Phase::step ? "duplicate" : "skip";
}

}  // namespace

IDEM_FUNCTION(idem_barrier) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const BarrierCall call{arguments.identifier(0, "gid"), arguments.identifier(1, "branch"),
                         op_named(arguments.identifier(2, "op")), arguments.duration(3, "ttl")};
  require_writable("pass a barrier");
  const Digest question =
      Hasher{}.add_bytes(call.gid).add_bytes(call.branch).add_bytes(call.op.name).finish();
  if (rechecks_a_win(fcinfo, question)) {
    return text_value("run").value;
  }
  const char *outcome = nullptr;
  while (outcome == nullptr) {
    outcome = pass_barrier(call);
  }
  note_call(fcinfo, question, std::string_view{outcome} == "run");
  return text_value(outcome).value;
}

}  // namespace idem::keys
