// Random histories of writers, relays and an admin, checked against a model after every call.
// IDEM_TEST_SEED and IDEM_TEST_STEPS choose other and longer ones.
#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <random>
#include <sstream>

#include "support/support.hpp"

namespace {

using idem::test::session;

struct model_event {
  std::string id;
  /// A topic and a key, or just a topic for an event without order.
  std::string lane;
  bool has_key = false;
  /// The writer whose open transaction has it.
  const session *writer = nullptr;
  bool is_gone = false;
  bool is_dead = false;
  /// It has failed, or was out when a later event of its key did. That puts it first in its key.
  bool is_parked = false;
  int attempts = 0;
  /// Its good receipt, if any, and whether that lease is still running.
  std::string receipt{};
  bool is_out = false;
};

class history {
 public:
  explicit history(std::int64_t seed) : random_(seed) {
    for (int i = 0; i < 3; ++i) {
      writers_.push_back(db_.connect());
      writers_.back().exec("BEGIN");
      relays_.push_back(db_.connect());
    }
  }

  void step() {
    const std::size_t choice = below(100);
    if (choice < 30) {
      emit(pick(writers_));
    } else if (choice < 45) {
      end(pick(writers_), below(5) > 0);
    } else if (choice < 62) {
      fetch(1 + below(8), below(4) > 0);
    } else if (choice < 66) {
      pick(relays_).exec(
          "BEGIN; SELECT idem_outbox_ack(ARRAY(SELECT receipt FROM idem_outbox_fetch()));"
          "SELECT idem_outbox_fetch(); ROLLBACK");
    } else if (choice < 95) {
      use_receipt();
    } else if (choice < 99) {
      handle_dead();
    } else {
      db_.exec("VACUUM idem.event, idem.event_lease, idem.parked_event");
    }
  }

  void drain() {
    for (session &writer : writers_) {
      end(writer, true);
    }
    while (!testing::Test::HasFailure() && !std::ranges::all_of(events_, &model_event::is_gone)) {
      handle_dead();
      fetch(50, true);
      while (!receipts_.empty()) {
        use_receipt();
      }
    }
    EXPECT_EQ(
        db_.value("SELECT (SELECT count(*) FROM idem.events), count(*) FROM idem.event_lease"),
        "0|0");
  }

 private:
  using lane = std::vector<model_event *>;

  std::size_t below(std::size_t limit) { return random_() % limit; }
  session &pick(std::vector<session> &sessions) { return sessions[below(sessions.size())]; }

  /// The committed events that share the event's key, in the order of their delivery.
  lane lane_of(model_event &event) {
    lane members;
    for (model_event &other : events_) {
      if (!other.is_gone && other.writer == nullptr &&
          (event.has_key ? other.lane == event.lane : &other == &event)) {
        members.push_back(&other);
      }
    }
    std::stable_partition(members.begin(), members.end(), std::mem_fn(&model_event::is_parked));
    return members;
  }

  static bool is_free(const lane &members) {
    return !members.empty() && !members.front()->is_dead &&
           std::ranges::none_of(members, &model_event::is_out);
  }

  void emit(session &writer) {
    const std::string topic = below(3) == 0 ? "s" : "t";
    const auto key = below(5) == 0 ? std::nullopt : std::optional{std::to_string(below(4))};
    const std::string id = writer.value("SELECT idem_emit($1, $2::int, $3)",
                                        {topic, std::to_string(events_.size()), key});
    events_.push_back({id, topic + key.value_or(""), key.has_value(), &writer});
  }

  void end(session &writer, bool commits) {
    writer.exec(commits ? "COMMIT AND CHAIN" : "ROLLBACK AND CHAIN");
    for (model_event &event : events_) {
      if (event.writer == &writer) {
        event.writer = nullptr;
        event.is_gone = !commits;
      }
    }
  }

  void fetch(std::size_t max_events, bool lease_lasts) {
    const idem::test::lines rows = pick(relays_).rows(
        "SELECT concat_ws(' ', payload, id, attempt, receipt) FROM idem_outbox_fetch(NULL, $1, $2)",
        {std::to_string(max_events), lease_lasts ? "1 hour" : "1 us"});
    ASSERT_LE(rows.size(), max_events);
    // By the first event of each key: how many of the key this fetch has returned.
    std::map<const model_event *, std::size_t> taken;
    std::vector<model_event *> fetched;
    for (const std::string &row : rows) {
      std::istringstream fields{row};
      std::size_t number = 0;
      std::string id;
      int attempt = 0;
      fields >> number >> id >> attempt;
      model_event &event = events_.at(number);
      const lane members = lane_of(event);
      ASSERT_TRUE(is_free(members)) << row;
      const std::size_t place = taken[members.front()]++;
      ASSERT_EQ(members.at(place), &event) << "out of order: " << row;
      ASSERT_EQ(id, event.id);
      ASSERT_EQ(attempt, ++event.attempts) << row;
      std::for_each(members.begin() + static_cast<std::ptrdiff_t>(place), members.end(),
                    [](model_event *later) { later->receipt.clear(); });
      fields >> event.receipt;
      receipts_.emplace_back(&event, event.receipt);
      fetched.push_back(&event);
    }
    for (model_event &event : events_) {
      if (rows.size() < max_events && !event.is_gone) {
        const lane members = lane_of(event);
        ASSERT_TRUE(!is_free(members) || taken.contains(members.front())) << "missed " << event.id;
      }
    }
    for (model_event *event : fetched) {
      event->is_out = lease_lasts;
    }
  }

  void use_receipt() {
    if (receipts_.empty()) {
      return;
    }
    std::swap(receipts_[below(receipts_.size())], receipts_.back());
    const auto [event, receipt] = receipts_.back();
    receipts_.pop_back();
    enum action : std::size_t { release, retry, kill, ack };
    constexpr std::array calls{"idem_outbox_release(ARRAY[$1::bigint])",
                               "idem_outbox_nack($1, 'no', retry_after => '0')::int",
                               "idem_outbox_nack($1, 'no', 'permanent')::int",
                               "idem_outbox_ack(ARRAY[$1::bigint])"};
    const std::size_t chosen = std::min<std::size_t>(below(12), ack);
    const bool is_good = event->receipt == receipt;
    ASSERT_EQ(pick(relays_).number(std::string{"SELECT "} + calls.at(chosen), {receipt}), is_good);
    if (!is_good) {
      return;
    }
    const bool fails = chosen == retry || chosen == kill;
    bool is_later = false;
    for (model_event *member : lane_of(*event)) {
      if (member == event) {
        is_later = true;
      } else if (!member->receipt.empty() && is_later && chosen != ack) {
        end_lease(*member, false);
      } else if (!member->receipt.empty() && fails) {
        member->is_parked = true;
      }
    }
    end_lease(*event, chosen != release);
    event->is_parked = event->is_parked || fails;
    event->is_dead = chosen == kill;
    event->is_gone = chosen == ack;
  }

  static void end_lease(model_event &event, bool attempt_counts) {
    event.receipt.clear();
    event.is_out = false;
    event.attempts -= attempt_counts ? 0 : 1;
  }

  void handle_dead() {
    for (model_event &event : events_) {
      if (event.is_dead) {
        event.is_dead = false;
        event.is_gone = below(2) == 0;
        ASSERT_EQ(db_.number(event.is_gone ? "SELECT idem_outbox_discard($1)"
                                           : "SELECT idem_outbox_retry($1)",
                             {event.id}),
                  1);
      }
    }
  }

  idem::test::database db_;
  std::mt19937_64 random_;
  std::vector<session> writers_;
  std::vector<session> relays_;
  std::deque<model_event> events_;
  /// Every receipt that has not been used yet, good or not.
  std::vector<std::pair<model_event *, std::string>> receipts_;
};

TEST(OutboxModel, EveryCallAgreesWithTheModel) {
  const std::int64_t first_seed = idem::test::setting("IDEM_TEST_SEED", 1);
  for (std::int64_t seed = first_seed; seed < first_seed + 3 && !HasFailure(); ++seed) {
    history run{seed};
    for (auto step = idem::test::setting("IDEM_TEST_STEPS", 2000); step > 0; --step) {
      ASSERT_NO_FATAL_FAILURE(run.step()) << "seed " << seed << ", " << step << " steps to go";
    }
    run.drain();
  }
}

}  // namespace
