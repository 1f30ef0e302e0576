// Once a claim has a row, the row is the truth, so the server undoes its changes at ROLLBACK TO
// SAVEPOINT. If that takes the row away, the draft and the lock are still there: both are given up
// only by a write that cannot be rolled back without the claim itself.
#include "keys/open_claims.hpp"

#include "base/key_lock.hpp"
#include "store/records/record_table.hpp"

extern "C" {
#include "lib/ilist.h"
#include "utils/hsearch.h"
}

namespace idem::keys {
namespace {

struct Claim {
  // The hash key, which has to come first.
  Digest digest;
  dlist_node node;
  RecordKey key;
  Record draft;
  SubTransactionId made_in;
  bool replaces_row;
  bool locked;
  bool maybe_written;
};

// Holds `claims` and all that they point to.
MemoryContext claim_memory = nullptr;
HTAB *claims = nullptr;
// Oldest first, so those of the innermost subtransaction are last.
dlist_head claim_order = DLIST_STATIC_INIT(claim_order);
int claim_locks = 0;

Claim *newest_claim() {
  return dlist_is_empty(&claim_order)
             ? nullptr
             : reinterpret_cast<Claim *>(reinterpret_cast<char *>(dlist_tail_node(&claim_order)) -
                                         offsetof(Claim, node));
}

Claim *find_claim(const RecordKey &key) {
  return dlist_is_empty(&claim_order)
             ? nullptr
             : static_cast<Claim *>(hash_search(claims, &key.digest, HASH_FIND, nullptr));
}

// Ids only rise, so a higher one than the current is a subtransaction that has merged into it.
bool is_in_current_subtransaction(const Claim &claim) {
  return claim.made_in >= GetCurrentSubTransactionId();
}

std::string_view kept(std::string_view text) {
  auto *copy = static_cast<char *>(MemoryContextAlloc(claim_memory, text.size()));
  return {copy, text.copy(copy, text.size())};
}

// Detoasted, since the row that it came from may be purged before the draft is written.
Value kept(Value value) {
  if (!value.isnull) {
    MemoryContext caller = MemoryContextSwitchTo(claim_memory);
    value.value = PointerGetDatum(PG_DETOAST_DATUM_COPY(value.value));
    MemoryContextSwitchTo(caller);
  }
  return value;
}

void forget_claim(Claim &claim) {
  claim_locks -= claim.locked ? 1 : 0;
  pfree(const_cast<char *>(claim.key.scope.data()));
  pfree(const_cast<char *>(claim.key.key.data()));
  for (const Value value : {claim.draft.step, claim.draft.state}) {
    if (!value.isnull) {
      pfree(DatumGetPointer(value.value));
    }
  }
  dlist_delete(&claim.node);
  hash_search(claims, &claim.digest, HASH_REMOVE, nullptr);
}

void unlock_claim(Claim &claim) {
  if (claim.locked) {
    unlock_key(claim.digest);
    claim.locked = false;
    --claim_locks;
  }
}

void store_open_claims() {
  if (newest_claim() == nullptr || !store::has_record_table()) {
    return;
  }
  // The claims were made while the transaction could write.
  XactReadOnly = false;
  PushActiveSnapshot(GetTransactionSnapshot());
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem commit", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  while (Claim *claim = newest_claim()) {
    CHECK_FOR_INTERRUPTS();
    if (std::optional<Holding> holding = own_holding(claim->key)) {
      Record &record = holding->record;
      start_lease(record, between(record.updated_at, record.lease_until));
      save(holding->slot, record);
    }
    forget_claim(*claim);
    MemoryContextReset(scratch);
  }
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  PopActiveSnapshot();
}

void forget_claims_since(SubTransactionId first) {
  for (Claim *claim = newest_claim(); claim != nullptr && claim->made_in >= first;
       claim = newest_claim()) {
    forget_claim(*claim);
  }
}

void at_transaction_end(XactEvent event, void * /*argument*/) {
  if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
    store_open_claims();
    return;
  }
  forget_claims_since(TopSubTransactionId);
  constexpr Size kMemoryWorthReturning = Size{256} << 10;
  if (claims != nullptr && MemoryContextMemAllocated(claim_memory, true) > kMemoryWorthReturning) {
    MemoryContextReset(claim_memory);
    claims = nullptr;
  }
}

void at_subtransaction_end(SubXactEvent event, SubTransactionId ended, SubTransactionId /*parent*/,
                           void * /*argument*/) {
  if (event == SUBXACT_EVENT_ABORT_SUB) {
    forget_claims_since(ended);
  }
}

void prepare_claims() {
  if (claim_memory == nullptr) {
    claim_memory = AllocSetContextCreate(TopMemoryContext, "idem claims", ALLOCSET_DEFAULT_SIZES);
    RegisterXactCallback(at_transaction_end, nullptr);
    RegisterSubXactCallback(at_subtransaction_end, nullptr);
  }
  if (claims == nullptr) {
    HASHCTL control{};
    control.keysize = sizeof(Digest);
    control.entrysize = sizeof(Claim);
    control.hcxt = claim_memory;
    claims =
        hash_create("idem claims", kMaxKeptLocks, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
  }
}

Claim &remember_claim(const Slot &slot, const Record &draft) {
  prepare_claims();
  Claim made{.digest = slot.key.digest,
             .node = {},
             .key = {slot.key.space, kept(slot.key.scope), kept(slot.key.key), slot.key.digest},
             .draft = draft,
             .made_in = GetCurrentSubTransactionId(),
             .replaces_row = slot.stored.has_value(),
             .locked = false,
             .maybe_written = false};
  made.draft.step = kept(draft.step);
  made.draft.state = kept(draft.state);
  auto *claim = new (hash_search(claims, &made.digest, HASH_ENTER, nullptr)) Claim{made};
  dlist_push_tail(&claim_order, &claim->node);
  return *claim;
}

}  // namespace

RecordKey request_key(std::string_view scope, std::string_view key) {
  const Claim *newest = newest_claim();
  if (newest != nullptr && newest->key.key == key && newest->key.scope == scope) {
    return {Space::request, scope, key, newest->digest};
  }
  return record_key(Space::request, scope, key);
}

void open_claim(Slot &slot, const Record &draft) {
  // An earlier claim of this transaction, closed under a savepoint, keeps its draft and its lock.
  if (find_claim(slot.key) != nullptr) {
    save(slot, draft);
    return;
  }
  Claim &claim = remember_claim(slot, draft);
  if (claim_locks < kMaxKeptLocks) {
    claim.locked = std::exchange(slot.locked, false);
    claim_locks += claim.locked ? 1 : 0;
  } else {
    // Its row holds it instead.
    claim.maybe_written = true;
    save(slot, draft);
  }
}

std::optional<Holding> own_holding(const RecordKey &key) {
  const Claim *claim = find_claim(key);
  if (claim == nullptr) {
    return std::nullopt;
  }
  if (!claim->maybe_written) {
    Holding holding{{.key = key}, claim->draft};
    if (claim->replaces_row) {
      holding.slot.stored.emplace();
    }
    return holding;
  }
  Slot slot = take(key);
  if (!slot.stored || !slot.stored->is_own() || slot.stored->attempt < claim->draft.attempt) {
    return Holding{slot, claim->draft};
  }
  if (slot.stored->status == Status::open) {
    return Holding{slot, *slot.stored};
  }
  leave(slot);
  return std::nullopt;
}

bool is_own_claim(const RecordKey &key) {
  std::optional<Holding> holding = own_holding(key);
  if (holding) {
    leave(holding->slot);
  }
  return holding.has_value();
}

void save_holding(Holding &holding) {
  save(holding.slot, holding.record);
  Claim *claim = find_claim(holding.slot.key);
  if (claim == nullptr) {
    return;
  }
  claim->maybe_written = true;
  if (is_in_current_subtransaction(*claim)) {
    unlock_claim(*claim);
    if (holding.record.status != Status::open) {
      forget_claim(*claim);
    }
  }
}

bool drop_claim(const RecordKey &key) {
  Claim *claim = find_claim(key);
  if (claim == nullptr) {
    return true;
  }
  if (!is_in_current_subtransaction(*claim)) {
    return false;
  }
  unlock_claim(*claim);
  forget_claim(*claim);
  return true;
}

void start_lease(Record &record, Duration length) {
  record.updated_at = now();
  record.lease_until = after(record.updated_at, length);
  record.expires_at = after(record.lease_until, record.ttl);
}

}  // namespace idem::keys
