// idem_once and idem_once_each.
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "keys/batch.hpp"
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

// The key's slot if it is new, and otherwise nothing.
template <typename Take>
std::optional<Slot> take_if_new(const char *function, const RecordKey &key, Take take_slot) {
  if (is_own_claim(key)) {
    fail_unfinished(function, key);
  }
  Slot slot = take_slot(key);
  const TimestampTz time = now();
  const Standing standing = standing_of(slot, time);
  if (standing == Standing::finished) {
    leave(slot);
    await_durable(slot.live(time)->written_by);
    return std::nullopt;
  }
  if (standing != Standing::free) {
    fail_unfinished(function, key);
  }
  require_writable("claim a key");
  return slot;
}

struct BatchKey {
  RecordKey key;
  size_t position;
};

struct Batch {
  std::span<const Datum> texts;
  // In the order of their digests, which is the order that every batch takes its keys in, so
  // overlapping batches cannot deadlock.
  std::span<BatchKey> keys;
  Duration ttl;
};

Batch read_batch(const Arguments &arguments) {
  require(Level::app);
  const std::string_view scope = arguments.identifier(0, "scope");
  Datum *texts = nullptr;
  bool *nulls = nullptr;
  int count = 0;
  deconstruct_array(DatumGetArrayTypeP(arguments.required(1, "keys")), TEXTOID, -1, false,
                    TYPALIGN_INT, &texts, &nulls, &count);
  const std::span keys{static_cast<BatchKey *>(
                           MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(BatchKey))),
                       static_cast<size_t>(count)};
  for (size_t i = 0; i < keys.size(); ++i) {
    CHECK_FOR_INTERRUPTS();
    keys[i] = {record_key(Space::request, scope, checked_identifier({texts[i], nulls[i]}, "key")),
               i};
  }
  std::sort(keys.begin(), keys.end(), [](const BatchKey &a, const BatchKey &b) {
    return std::tie(a.key.digest, a.position) < std::tie(b.key.digest, b.position);
  });
  return {{texts, keys.size()}, keys, arguments.duration(2, "ttl")};
}

// A plan that collects the batch again may do so in another order.
Digest question_of(const Batch &batch) {
  Hasher hasher;
  for (const BatchKey &entry : batch.keys) {
    hasher.add_digest(entry.key.digest);
  }
  return hasher.finish();
}

// Returns which of the batch's keys are new, in their order.
const bool *spend_batch(const Batch &batch) {
  auto *is_new = static_cast<bool *>(palloc0(batch.keys.size()));
  SlotBatch slots{batch.ttl};
  const auto take_slot = [&](const RecordKey &key) { return slots.take(key); };
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem batch", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  for (size_t i = 0; i < batch.keys.size(); ++i) {
    CHECK_FOR_INTERRUPTS();
    const RecordKey &key = batch.keys[i].key;
    if (i > 0 && batch.keys[i - 1].key.digest == key.digest) {
      continue;
    }
    if (std::optional<Slot> slot = take_if_new("idem_once_each", key, take_slot)) {
      slots.spend(*slot);
      is_new[i] = true;
    }
    MemoryContextReset(scratch);
  }
  slots.finish();
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  return is_new;
}

Datum return_new_keys(FunctionCallInfo fcinfo, const Batch &batch, const bool *is_new) {
  auto *is_returned = static_cast<bool *>(palloc(batch.keys.size()));
  for (size_t i = 0; i < batch.keys.size(); ++i) {
    is_returned[batch.keys[i].position] = is_new[i];
  }
  begin_rows(fcinfo);
  for (size_t i = 0; i < batch.texts.size(); ++i) {
    if (is_returned[i]) {
      add_row(fcinfo, {value_of(batch.texts[i])});
    }
  }
  return 0;
}

}  // namespace

IDEM_FUNCTION(idem_once) {
  require(Level::app);
  const Arguments arguments{fcinfo};
  const RecordKey key = request_key(arguments);
  const Duration ttl = arguments.duration(2, "ttl");
  if (const bool *given = statement_answer(key.digest)) {
    PG_RETURN_BOOL(*given);
  }
  std::optional<Slot> slot = take_if_new("idem_once", key, take);
  const bool is_new = slot.has_value();
  if (is_new) {
    spend(*slot, ttl);
  }
  set_statement_answer(fcinfo, key.digest, {&is_new, 1});
  PG_RETURN_BOOL(is_new);
}

IDEM_FUNCTION(idem_once_each) {
  const Batch batch = read_batch({fcinfo});
  return return_new_keys(fcinfo, batch, spend_batch(batch));
}

// See once_planning.cpp.
IDEM_FUNCTION(idem_once_each_fixed) {
  const Batch batch = read_batch({fcinfo});
  const Digest question = question_of(batch);
  const bool *is_new = statement_answer(question);
  if (is_new == nullptr) {
    is_new = spend_batch(batch);
    set_statement_answer(fcinfo, question, {is_new, batch.keys.size()});
  }
  return return_new_keys(fcinfo, batch, is_new);
}

}  // namespace idem::keys
