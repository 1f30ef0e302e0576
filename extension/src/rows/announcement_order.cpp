#include "rows/announcement_order.hpp"

#include "base/containers.hpp"
#include "store/events/event.hpp"

namespace idem::rows {
namespace {

struct Announced {
  CommandId written_in;
  int64 seq;
  // The place of the one before it, of the same topic and key.
  std::optional<size_t> earlier;
};

// An update can overtake another only if this transaction wrote the row version that it replaces.
// The server itself keeps a combo command id for each of those.
struct Announcements {
  Array<Announced> all;
  Places latest;
  MemoryContextCallback on_free{};
};

Announcements *announcements = nullptr;

void start_announcements() {
  MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
  announcements = new (palloc(sizeof(Announcements))) Announcements;
  announcements->on_free.func = [](void * /*argument*/) { announcements = nullptr; };
  MemoryContextRegisterResetCallback(TopTransactionContext, &announcements->on_free);
  MemoryContextSwitchTo(caller);
}

}  // namespace

void emit_in_order_of_writes(const outbox::Message &message, const TriggerRow &before,
                             const TriggerRow &after) {
  const bool may_overtake =
      TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetXmin(before.tuple->t_data));
  if (announcements == nullptr && !may_overtake) {
    outbox::emit(message);
    return;
  }
  if (announcements == nullptr) {
    start_announcements();
  }
  auto &[all, latest, on_free] = *announcements;
  const uint64 subject = store::hash_key(message.topic) * 31 + store::hash_key(*message.key);
  const CommandId written_in = HeapTupleHeaderGetCmin(after.tuple->t_data);
  std::optional<size_t> later;
  std::optional<size_t> earlier = latest.find(subject);
  while (earlier && all[*earlier].written_in > written_in) {
    later = std::exchange(earlier, all[*earlier].earlier);
  }
  std::optional<outbox::Gap> gap;
  if (later) {
    gap = {earlier ? std::optional{all[*earlier].seq} : std::nullopt, all[*later].seq};
  }
  const int64 seq = outbox::emit(message, gap);
  if (!may_overtake && !later) {
    return;
  }
  if (later) {
    all[*later].earlier = all.size();
  } else {
    latest.set(subject, all.size());
  }
  all.add({written_in, seq, earlier});
}

}  // namespace idem::rows
