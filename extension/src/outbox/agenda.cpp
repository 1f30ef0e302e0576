// Finding the topic that has waited longest means a look at each. Where many have events, the
// backend keeps their order as an agenda, and its next fetches work that off before they look
// again.
#include "outbox/agenda.hpp"

namespace idem::outbox {
namespace {

// A look at fewer costs less than a usual fetch.
constexpr size_t kSourcesWorthKeeping = 32;

struct Source {
  std::optional<TimestampTz> (*take)(std::string_view, Batch *);
  std::string_view topic;
  TimestampTz waiting_since;
};

using Sources = std::span<const Source>;

struct Agenda {
  MemoryContext memory = nullptr;
  Sources sources{};
};

Agenda kept_agenda;

Sources survey(const TopicFilter &filter) {
  const Array<std::string_view> topics = filter.topics();
  Array<Source> sources;
  for (const auto take : {take_due, take_queued}) {
    for (const std::string_view &topic : topics) {
      const bool has_no_rival = take == take_queued && &topic == &topics.back() && sources.empty();
      if (const auto since = has_no_rival ? std::optional{DT_NOBEGIN} : take(topic, nullptr)) {
        sources.add({take, topic, *since});
      }
    }
  }
  std::sort(sources.begin(), sources.end(),
            [](const Source &a, const Source &b) { return a.waiting_since < b.waiting_since; });
  return sources;
}

// Returns the sources that the batch had no room for.
Sources take_from(Sources sources, const TopicFilter &filter, Batch &batch) {
  if (sources.size() > 1) {
    batch.sort_at_finish();
  }
  for (; !sources.empty() && !batch.is_full(); sources = sources.subspan(1)) {
    if (const Source &source = sources.front(); filter.admits(source.topic)) {
      source.take(source.topic, &batch);
    }
  }
  return sources;
}

Agenda agenda_of(Sources sources) {
  MemoryContext memory =
      AllocSetContextCreate(CurrentMemoryContext, "idem agenda", ALLOCSET_SMALL_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(memory);
  Array<Source> copies;
  for (const Source &source : sources) {
    copies.add({source.take, c_string(source.topic), source.waiting_since});
  }
  MemoryContextSwitchTo(caller);
  return {memory, copies};
}

// While an agenda is in use it belongs to the call, so an error frees it, and a trigger that
// fetches cannot.
Agenda borrow_agenda() {
  if (kept_agenda.memory != nullptr) {
    MemoryContextSetParent(kept_agenda.memory, CurrentMemoryContext);
  }
  return std::exchange(kept_agenda, {});
}

void keep_agenda(const Agenda &agenda) {
  if (!agenda.sources.empty() && kept_agenda.memory == nullptr) {
    MemoryContextSetParent(agenda.memory, TopMemoryContext);
    kept_agenda = agenda;
  }
}

}  // namespace

void fill_batch(Batch &batch, const TopicFilter &filter) {
  Agenda agenda = borrow_agenda();
  agenda.sources = take_from(agenda.sources, filter, batch);
  if (batch.is_empty()) {
    const Sources left = take_from(survey(filter), filter, batch);
    agenda = left.size() >= kSourcesWorthKeeping ? agenda_of(left) : Agenda{};
  }
  keep_agenda(agenda);
}

}  // namespace idem::outbox
