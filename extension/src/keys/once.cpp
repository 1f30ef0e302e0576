// idem_once and idem_once_each.
#include "base/compat.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/standing.hpp"
#include "keys/statement_answer.hpp"

extern "C" {
#include "utils/array.h"
}

namespace idem::keys {
namespace {

[[noreturn]] void fail_unfinished(const char *function, const RecordKey &key) {
  fail_outcome(function, "in_progress",
               psprintf("Key \"%s\" in scope \"%s\" has an unfinished claim.", c_string(key.key),
                        c_string(key.scope)),
               "Complete or release that claim, or give idem_once a scope of its own.");
}

bool spend_key(const char *function, const RecordKey &key, Duration ttl) {
  if (is_own_claim(key)) {
    fail_unfinished(function, key);
  }
  Slot slot = take(key);
  const TimestampTz time = now();
  const Standing standing = standing_of(slot, time);
  if (standing == Standing::finished) {
    leave(slot);
    await_durable(slot.live(time)->written_by);
    return false;
  }
  if (standing != Standing::free) {
    fail_unfinished(function, key);
  }
  require_writable("claim a key");
  save(slot, {.attempt = next_attempt(slot), .updated_at = time, .expires_at = after(time, ttl)});
  return true;
}

// By the time a plan runs, a column of another query level has become an executor parameter.
bool uses_column(Node *node, void *context) {
  if (node == nullptr) {
    return false;
  }
  if (IsA(node, Var) || IsA(node, SubPlan) || IsA(node, Aggref) || IsA(node, WindowFunc) ||
      (IsA(node, Param) && castNode(Param, node)->paramkind == PARAM_EXEC)) {
    return true;
  }
  return compat::any_child(node, uses_column, context);
}

void refuse_column_keys(const FmgrInfo &function) {
  if (function.fn_expr == nullptr || !IsA(function.fn_expr, FuncExpr)) {
    return;
  }
  const List *arguments = castNode(FuncExpr, function.fn_expr)->args;
  if (uses_column(static_cast<Node *>(linitial(arguments)), nullptr) ||
      uses_column(static_cast<Node *>(lsecond(arguments)), nullptr)) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("idem_once cannot take its scope or key from a column or a subquery"),
            errdetail("A join or a limit could spend the key of a row that it then drops."),
            errhint("Use idem_once_each, as in WHERE key IN (SELECT idem_once_each(scope, "
                    "ARRAY(SELECT key FROM batch)))."));
  }
}

struct BatchKey {
  RecordKey key;
  Value text;
  int position;
  bool is_new;
};

std::span<BatchKey> read_batch(std::string_view scope, Datum array) {
  Datum *values = nullptr;
  bool *nulls = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls,
                    &count);
  auto *batch = static_cast<BatchKey *>(
      MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(BatchKey)));
  for (int i = 0; i < count; ++i) {
    CHECK_FOR_INTERRUPTS();
    const Value text{values[i], nulls[i]};
    batch[i] = {record_key(Space::request, scope, checked_identifier(text, "key")), text, i, false};
  }
  return {batch, static_cast<size_t>(count)};
}

}  // namespace

IDEM_FUNCTION(idem_once) {
  require(Level::app);
  if (fcinfo->flinfo->fn_extra == nullptr) {
    refuse_column_keys(*fcinfo->flinfo);
  }
  const Arguments arguments{fcinfo};
  const RecordKey key = request_key(arguments);
  const Duration ttl = arguments.duration(2, "ttl");
  if (const std::optional<bool> given = statement_answer(key.digest)) {
    PG_RETURN_BOOL(*given);
  }
  const bool is_new = spend_key("idem_once", key, ttl);
  set_statement_answer(fcinfo, key.digest, is_new);
  PG_RETURN_BOOL(is_new);
}

IDEM_FUNCTION(idem_once_each) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const std::string_view scope = arguments.identifier(0, "scope");
  const Duration ttl = arguments.duration(2, "ttl");
  const std::span<BatchKey> batch = read_batch(scope, arguments.required(1, "keys"));

  // Every batch takes its keys in the same order, so overlapping ones cannot deadlock.
  std::sort(batch.begin(), batch.end(), [](const BatchKey &a, const BatchKey &b) {
    return a.key.digest != b.key.digest ? a.key.digest < b.key.digest : a.position < b.position;
  });
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem batch", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  const BatchKey *previous = nullptr;
  for (BatchKey &entry : batch) {
    CHECK_FOR_INTERRUPTS();
    entry.is_new = (previous == nullptr || previous->key.digest != entry.key.digest) &&
                   spend_key("idem_once_each", entry.key, ttl);
    previous = &entry;
    MemoryContextReset(scratch);
  }
  MemoryContextSwitchTo(caller);

  std::sort(batch.begin(), batch.end(),
            [](const BatchKey &a, const BatchKey &b) { return a.position < b.position; });
  begin_rows(fcinfo);
  for (const BatchKey &entry : batch) {
    if (entry.is_new) {
      add_row(fcinfo, {entry.text});
    }
  }
  return 0;
}

}  // namespace idem::keys
