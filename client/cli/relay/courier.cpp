#include "relay/courier.hpp"

#include <fmt/core.h>

namespace idem::cli {
namespace {

using stage = delivery::stage;

constexpr std::chrono::milliseconds longest_wait{500};

}  // namespace

void courier::run(const std::stop_token &drain) {
  const std::stop_callback wake{drain, [this] { ledger_.bell().ring(); }};
  for (;;) {
    auto [fetched, is_last] = ledger_.take();
    for (auto &next : fetched) {
      admit(std::move(next));
    }
    if (drain.stop_requested()) {
      give_back_ready();
      publish();
    }
    if (is_last && batches_.empty()) {
      sink_.reset();
      return;
    }
    try {
      work_sink();
    } catch (const sink_closed &) {
      throw;
    } catch (const std::exception &error) {
      lose_sink(error.what());
    }
    publish();
  }
}

void courier::admit(std::unique_ptr<batch> fetched) {
  for (auto &next : fetched->deliveries) {
    if (next.first_of_key || !route_.to.concurrency) {
      ready_.push_back(&next);
    }
  }
  batches_.push_back(std::move(fetched));
}

void courier::work_sink() {
  const auto events = choose_events();
  if (!sink_) {
    if (events.empty() && relay_clock::now() < reconnect_at_) {
      ledger_.bell().wait(longest_wait);
      return;
    }
    connect();
  }
  if (!events.empty()) {
    sink_->send(events);
    publish();
  }
  const bool can_send_more = !ready_.empty() && under_way_ < route_.to.concurrency.value_or(1);
  sink_->wait(ledger_.bell(), can_send_more ? std::chrono::milliseconds{0} : longest_wait);
}

void courier::connect() {
  sink_ = route_.to.connect(*this);
  if (std::exchange(probe_at_, std::nullopt)) {
    log_info(fmt::format("route {}: connected to {}", route_.name, route_.to.description));
  }
}

std::vector<const event *> courier::choose_events() {
  const auto &concurrency = route_.to.concurrency;
  const batch *oldest = ready_.empty() ? nullptr : ready_.front()->owner;
  std::vector<const event *> chosen;
  while (!ready_.empty() &&
         (concurrency ? under_way_ < *concurrency : ready_.front()->owner == oldest)) {
    ready_.front()->progress = stage::sent;
    ++under_way_;
    chosen.push_back(ready_.front());
    ready_.pop_front();
  }
  return chosen;
}

void courier::report(const event &sent, verdict result) {
  // Every event that a sink is given is a delivery of ours.
  auto &done = const_cast<delivery &>(static_cast<const delivery &>(sent));
  if (result.kind != outcome::unreachable) {
    probe_backoff_.reset();
    reconnect_backoff_.reset();
    if (std::exchange(probe_at_, std::nullopt)) {
      log_info(fmt::format("route {}: {} answers again", route_.name, route_.to.description));
    }
  }
  if (result.kind != outcome::delivered) {
    fail(done, std::move(result));
    return;
  }
  results_.delivered.push_back(done.receipt);
  finish(done);
  if (done.next_of_key != nullptr && route_.to.concurrency) {
    ready_.push_back(done.next_of_key);
  }
}

void courier::pass_on_reports() {
  ledger_.record(results_, {.queued = ready_.size(), .freed_memory = 0, .probe_at = probe_at_});
}

bool courier::is_held_back(const event &sent) const {
  return static_cast<const delivery &>(sent).progress == stage::finished;
}

void courier::fail(delivery &failed, verdict result) {
  const auto subject =
      fmt::format("route {}: event {} on {}", route_.name, failed.id, failed.topic);
  if (result.kind == outcome::permanent) {
    log_error(fmt::format("{} is dead: {}", subject, result.error));
  } else {
    log_.warn(fmt::format("{} was not delivered: {}", subject, result.error));
  }
  found_unreachable_ = found_unreachable_ || result.kind == outcome::unreachable;
  results_.failed.push_back({failed.receipt, std::move(result)});
  finish(failed);
  give_back(failed.next_of_key);
}

void courier::lose_sink(const std::string &cause) {
  sink_.reset();
  reconnect_at_ = relay_clock::now() + reconnect_backoff_.next();
  if (under_way_ == 0) {
    log_.warn(fmt::format("route {}: {}: {}", route_.name, route_.to.description, cause));
    probe_at_ = probe_at_.value_or(relay_clock::now());
  }
  for (const auto &held : batches_) {
    for (auto &next : held->deliveries) {
      if (next.progress == stage::sent) {
        fail(next, {outcome::unreachable, cause});
      }
    }
  }
}

void courier::give_back(delivery *first) {
  for (auto *next = first; next != nullptr && next->progress != stage::finished;
       next = next->next_of_key) {
    results_.unsent.push_back(next->receipt);
    finish(*next);
  }
}

void courier::give_back_ready() {
  for (auto *next : std::exchange(ready_, {})) {
    give_back(next);
  }
}

void courier::finish(delivery &done) {
  if (std::exchange(done.progress, stage::finished) == stage::sent) {
    --under_way_;
  }
  --done.owner->unfinished;
}

void courier::publish() {
  if (std::exchange(found_unreachable_, false)) {
    give_back_ready();  // another relay may be able to reach the sink
    probe_at_ = relay_clock::now() + probe_backoff_.next();
  }
  ledger::courier_state state{.queued = ready_.size(), .freed_memory = 0, .probe_at = probe_at_};
  batches_.remove_if([&](const auto &held) {
    state.freed_memory += held->unfinished == 0 ? held->memory() : 0;
    return held->unfinished == 0;
  });
  ledger_.record(results_, state);
}

}  // namespace idem::cli
