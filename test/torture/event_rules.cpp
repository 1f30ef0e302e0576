// Events: each is handled once if its transaction committed, never otherwise, and in order.
#include <unordered_map>
#include <utility>

#include "torture/rules.hpp"

namespace idem::test::torture {
namespace {

struct sent_event {
  const observed *source = nullptr;
  std::int64_t stream = unordered;
  bool delivered = false;
};

std::unordered_map<std::int64_t, sent_event> committed_events(const key_history &calls) {
  std::unordered_map<std::int64_t, sent_event> events;
  for (const observed *made : calls) {
    if (made->took_effect && made->is("emitted")) {
      events[made->key] = {made, made->argument};
    } else if (made->took_effect && made->function == "move_order" && made->is("applied")) {
      events[order_event(made->key, made->argument)] = {made, -1 - made->key};
    }
  }
  return events;
}

/// What has been delivered of one stream.
struct stream_progress {
  /// The event whose transaction began last.
  const observed *youngest = nullptr;
  /// Numbers rise within a transaction.
  std::unordered_map<tick, std::int64_t> last_of_transaction;

  bool admits(const observed &next) {
    const bool overtaken = youngest != nullptr && next.precedes(*youngest);
    if (youngest == nullptr || next.within->began > youngest->within->began) {
      youngest = &next;
    }
    return std::exchange(last_of_transaction[next.within->id], next.key) <= next.key && !overtaken;
  }
};

}  // namespace

void check_resolution(const key_history &calls) {
  const observed *sent = calls.only_effect([](const observed &made) { return made.is("emitted"); });
  for (const observed *made : calls) {
    if (made->is("committed")) {
      calls.require(sent != nullptr || !made->within->synchronous, violation::acknowledged_but_lost,
                    *made, "its transaction is gone");
    } else if (made->is("rolled_back")) {
      // The answer is stored by the transaction that asked.
      calls.require(sent == nullptr || !(made->is_acknowledged() || sent->precedes(*made)),
                    violation::wrong_answer, *made, "its transaction committed");
    }
  }
}

void check_deliveries(const key_history &calls, const final_state &state, verdict &found) {
  auto events = committed_events(calls);
  std::unordered_map<std::int64_t, stream_progress> streams;
  for (const std::int64_t number : state.deliveries) {
    const auto known = events.find(number);
    if (known == events.end()) {
      found.violations[violation::event_invented].push_back("no committed transaction emitted " +
                                                            std::to_string(number));
      continue;
    }
    sent_event &event = known->second;
    calls.require(!std::exchange(event.delivered, true), violation::double_effect, *event.source,
                  "it was handled twice");
    calls.require(event.stream == unordered || streams[event.stream].admits(*event.source),
                  violation::event_out_of_order, *event.source, "a later event came first");
  }
  for (const auto &[number, event] : events) {
    calls.require(event.delivered, violation::event_lost, *event.source, "it never arrived");
  }
}

}  // namespace idem::test::torture
