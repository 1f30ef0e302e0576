#include "torture/workload.hpp"

#include <algorithm>
#include <set>

namespace idem::test::torture {
namespace {

constexpr int client_count = 10;
constexpr std::int64_t largest_batch = 128;
constexpr std::int64_t stream_count = 60;
constexpr std::int64_t ticks_per_craze = 300;

class player {
 public:
  player(workload::commons &shared, std::int64_t seed, int number)
      : shared_{shared},
        seed_{seed},
        random_{seed, number},
        db_{shared.system, random_, number % 2 == 0} {}

  std::vector<transaction> play(const std::stop_token &stop) {
    static constexpr std::array scenarios{
        &player::requests,         &player::payments,     &player::messages,
        &player::brief_messages,   &player::steps,        &player::tokens,
        &player::barriers,         &player::locks,        &player::edits,
        &player::transfers,        &player::orders,       &player::events,
        &player::checkable_events, &player::half_messages};
    while (!stop.stop_requested()) {
      // Most clients are at the same scenario at any time, or they would seldom race.
      const std::int64_t craze = seed_ + shared_.system.now() / ticks_per_craze;
      scenario_ = (random_.one_in(3) ? random_.below(scenarios.size()) : craze) % scenarios.size();
      (this->*scenarios.at(scenario_))();
    }
    return std::move(db_.recorded);
  }

 private:
  std::int64_t batch_size(std::int64_t most) {
    return random_.one_in(5) ? 1 : 1 + random_.below(most);
  }

  /// Keys from a window that moves on, so that each is drawn about `repeats` times; now and then,
  /// from long ago. They are in order, so that batches do not deadlock.
  batch draw(std::int64_t most, std::int64_t repeats = 3) {
    const std::int64_t count = batch_size(most);
    std::int64_t first = (shared_.drawn.at(scenario_) += count) / repeats;
    if (random_.one_in(10)) {
      first = random_.below(first + 1);
    }
    std::set<std::int64_t> keys;
    for (std::int64_t i = 0; i < count; ++i) {
      keys.insert(first + random_.below(2 * count));
    }
    batch items;
    for (const std::int64_t key : keys) {
      items.emplace_back().key = key;
    }
    return items;
  }

  batch draw_unique(std::int64_t most) {
    batch items(batch_size(most));
    for (item &each : items) {
      each.key = ++shared_.serial;
    }
    return items;
  }

  batch draw_payments(std::int64_t most) {
    batch items = draw(most);
    for (item &each : items) {
      each.argument = each.key * 7 % account_count;
      each.detail = (each.argument + 1 + each.key % 101) % account_count;
    }
    return items;
  }

  /// Long enough, at times, for a lease to end.
  void dawdle() {
    if (random_.one_in(8)) {
      std::this_thread::sleep_for(std::chrono::milliseconds{random_.below(40)});
    }
  }

  void requests() {
    batch items = draw(largest_batch);
    const std::int64_t wait = random_.one_in(4) ? 5 : 0;
    for (item &each : items) {
      each.argument = random_.one_in(10) ? 1 : 0;
      each.detail = wait;
    }
    db_.transact(random_.one_in(6) ? "look_up" : "request", items);
  }

  void payments() {
    batch items = draw_payments(4);
    if (random_.one_in(2)) {
      db_.transact("pay", items);
      return;
    }
    for (const item &each : items) {
      db_.pay(shared_.pool, each);
    }
  }

  void messages() {
    // The two take keys in different orders, so only idem_once_each has batches.
    const bool is_batch = !random_.one_in(3);
    batch items = draw(is_batch ? 2 * largest_batch : 1);
    std::shuffle(items.begin(), items.end(), random_.engine);
    db_.transact(is_batch ? "once_each" : "once", items);
  }

  void brief_messages() {
    batch items = draw(largest_batch, 6);
    for (item &each : items) {
      each.argument = brief_ttl_microseconds;
    }
    db_.transact("once_briefly", items);
    if (random_.one_in(8)) {
      db_.purge();
    }
  }

  void steps() {
    batch items = draw(largest_batch / 2);
    bool goes_on = db_.transact(random_.one_in(5) ? "take_over" : "claim_steps", items);
    std::erase_if(items, [](const item &each) {
      return each.outcome != "claimed" && each.outcome != "resumed";
    });
    for (item &each : items) {
      each.argument = each.value;
      each.detail = each.extra + 1;
    }
    while (goes_on && !random_.one_in(6)) {
      dawdle();
      goes_on = db_.transact("do_step", items);
      std::erase_if(items, [](const item &each) {
        return each.outcome != "done" || each.detail == last_step;
      });
      for (item &each : items) {
        ++each.detail;
      }
    }
    if (goes_on && random_.one_in(2)) {
      db_.transact("keep_or_release", items);
    }
  }

  void tokens() {
    const bool has_intent = random_.one_in(2);
    batch items = has_intent ? draw(largest_batch) : draw_unique(largest_batch);
    for (item &each : items) {
      each.key = has_intent ? each.key : -each.key;
    }
    if (db_.set_up("issue_token", items)) {
      shared_.tokens.post(items);
    }
    for (int round = 0; round < 3; ++round) {
      items = shared_.tokens.sample(random_);
      db_.transact("consume_token", items);
    }
  }

  void barriers() {
    batch items = draw(largest_batch, 5);
    for (item &each : items) {
      const bool confirms = each.key % 2 == 1 && random_.one_in(2);
      const barrier_op decision = confirms ? confirm : undo;
      each.argument = random_.one_in(2) ? forward : decision;
    }
    db_.transact("barrier", items);
  }

  void locks() {
    batch items = draw(8, 10);
    items.front().detail = random_.one_in(4) ? 30 : 0;
    if (!db_.transact("acquire", items)) {
      return;
    }
    std::erase_if(items, [](const item &each) { return each.outcome != "acquired"; });
    for (item &each : items) {
      each.argument = each.value;
      each.detail = random_.one_in(30) ? 40 : 0;
    }
    dawdle();
    db_.transact("write_fenced", items);
    db_.transact("renew_or_unlock", items);
  }

  void edits() {
    batch items = draw(6, 6);
    std::erase_if(items, [&, page = items.front().key / document_count](const item &each) {
      return each.key / document_count != page;
    });
    for (item &each : items) {
      each.key %= document_count;
    }
    db_.transact("edit", items);
  }

  void transfers() {
    batch items = draw_payments(4);
    db_.transact("transfer", items);
  }

  void orders() {
    batch items = draw(largest_batch / 4, 2);
    db_.transact("place_order", items);
    for (int round = 0; round < 2; ++round) {
      for (item &each : items) {
        each.argument = random_.one_in(2) ? paid : shipped + random_.below(2);
      }
      db_.transact("move_order", items);
    }
  }

  batch draw_events(std::int64_t most) {
    batch items = draw_unique(most);
    for (item &each : items) {
      each.argument = random_.below(stream_count);
    }
    return items;
  }

  void events() {
    batch items = draw_events(largest_batch);
    db_.transact("emit", items, [&] { dawdle(); });
  }

  void resolve_some() {
    batch items = shared_.event_ids.sample(random_);
    db_.transact("resolve", items);
  }

  void checkable_events() {
    batch items = draw_events(largest_batch / 2);
    for (item &each : items) {
      each.detail = 1;
    }
    db_.transact("emit", items, [&] { shared_.event_ids.post(items); });
    resolve_some();
  }

  /// Whatever this leaves undone is left to the relays.
  void half_messages() {
    batch items = draw_unique(8);
    if (!db_.set_up("prepare_half", items)) {
      return;
    }
    shared_.event_ids.post(items);
    dawdle();
    if (db_.transact("mark", items) && !random_.one_in(8)) {
      for (item &each : items) {
        each.detail = each.outcome == "emitted" ? 1 : 0;
      }
      db_.set_up("settle_half", items);
    }
    resolve_some();
  }

  workload::commons &shared_;
  std::int64_t seed_;
  dice random_;
  caller db_;
  std::size_t scenario_ = 0;
};

}  // namespace

void workload::board::post(const batch &items) {
  const std::lock_guard lock{mutex_};
  recent_.insert(recent_.end(), items.begin(), items.end());
  while (std::ssize(recent_) > largest_batch) {
    recent_.pop_front();
  }
}

batch workload::board::sample(dice &random) const {
  const std::lock_guard lock{mutex_};
  std::map<std::int64_t, const item *> by_key;
  for (const item &each : recent_) {
    if (random.one_in(3)) {
      by_key[each.key] = &each;
    }
  }
  batch items;
  for (const auto &[key, each] : by_key) {
    items.push_back(*each);
  }
  return items;
}

workload::workload(stage &system, std::int64_t seed)
    : shared_{.system = system, .pool = client{system.networked().conninfo(), {.pool_size = 4}}},
      recorded_(client_count) {
  for (int number = 0; number < client_count; ++number) {
    clients_.emplace_back([this, seed, number](const std::stop_token &stop) {
      recorded_[number] = player{shared_, seed, number}.play(stop);
    });
  }
}

std::vector<transaction> workload::finish() {
  for (std::jthread &each : clients_) {
    each.request_stop();
  }
  clients_.clear();
  std::vector<transaction> all;
  for (std::vector<transaction> &of_client : recorded_) {
    std::move(of_client.begin(), of_client.end(), std::back_inserter(all));
  }
  return all;
}

}  // namespace idem::test::torture
