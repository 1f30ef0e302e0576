// Racing claims at every isolation level, with rollbacks, savepoints and killed backends.
// IDEM_TEST_STORM_CLAIMS sets the size, and IDEM_TEST_SEED the choices.
#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <iostream>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/support.hpp"

namespace {

constexpr int storm_clients = 8;
constexpr int storm_keys_per_transaction = 5;
constexpr int storm_claims_per_key = 12;

/// What one client saw. A response reads "key/request/client/serial".
struct storm_log {
  std::map<std::string, int> counts;
  std::set<std::string> replayed;
  std::set<std::string> committed;
  std::set<std::string> rolled_back;
};

class storm_client {
 public:
  storm_client(const idem::test::endpoint &server, int number, std::atomic<std::int64_t> &claims)
      : db_{server},
        number_{number},
        claims_{claims},
        random_{static_cast<unsigned>(idem::test::setting("IDEM_TEST_SEED", 1) * 100 + number)} {}

  storm_log run_until(std::int64_t total_claims) {
    while (claims_ < total_claims) {
      try {
        recover();
        transact();
        if (one_in(150)) {
          kill_someone_at_work();
        }
      } catch (const idem::test::sql_failure &failure) {
        lost_ = failure.sqlstate == "57P01" || failure.sqlstate == "08006";
        if (!lost_ && failure.sqlstate != "40001" && failure.sqlstate != "40P01") {
          throw;
        }
        ++log_.counts[lost_ ? "killed" : "conflict"];
      }
    }
    return log_;
  }

 private:
  bool one_in(unsigned chances) { return random_() % chances == 0; }

  void recover() {
    if (std::exchange(lost_, false) || PQstatus(db_.raw()) != CONNECTION_OK) {
      db_.reconnect();
    } else if (PQtransactionStatus(db_.raw()) != PQTRANS_IDLE) {
      db_.exec("ROLLBACK");
    }
  }

  void kill_someone_at_work() {
    db_.exec(
        "SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_stat_activity"
        " WHERE datname = current_database() AND backend_type = 'client backend'"
        " AND xact_start IS NOT NULL AND query <> '' AND pid <> pg_backend_pid() LIMIT 1) AS "
        "victim");
  }

  /// Everyone draws from the same few keys, and the window moves on as claims are made.
  std::string pick_keys() {
    const std::int64_t first = claims_ / storm_claims_per_key;
    std::string keys;
    for (int count = 0; count < storm_keys_per_transaction; ++count) {
      keys.append(count > 0 ? "," : "").append(std::to_string(first + random_() % 12));
    }
    return keys;
  }

  /// Claims some keys, and returns those that are now this transaction's.
  std::vector<std::string> begin_and_claim(const std::string &request) {
    constexpr std::array levels{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"};
    const std::string level = levels.at(random_() % levels.size());
    std::vector<std::string> held;
    for (const std::string &line :
         db_.rows("BEGIN ISOLATION LEVEL " + level + (in_savepoint_ ? "; SAVEPOINT claims" : "") +
                  "; SELECT * FROM claim_each('{" + pick_keys() + "}', '" + request + "', '" +
                  (one_in(100) ? "1 ms" : "0") + "')")) {
      ++claims_;
      const std::size_t bar = line.find('|');
      const std::size_t second_bar = line.rfind('|');
      const std::string key = line.substr(0, bar);
      const std::string outcome = line.substr(bar + 1, second_bar - bar - 1);
      ++log_.counts[outcome];
      if (outcome == "claimed") {
        ++log_.counts[level];
        held.push_back(key);
      } else if (outcome == "replay") {
        const std::string response = line.substr(second_bar + 1);
        EXPECT_THAT(response, testing::StartsWith(key + '/' + request + '/'));
        log_.replayed.insert(response);
      }
    }
    return held;
  }

  /// The SQL that has the effect and completes the key.
  std::string work(const std::string &key, const std::string &request,
                   std::vector<std::string> &responses) {
    responses.push_back(key + '/' + request + '/' + std::to_string(number_) + '/' +
                        std::to_string(++serial_));
    return "CALL work('" + key + "', '" + responses.back() + "');";
  }

  void transact() {
    const std::string request = one_in(10) ? "2" : "1";
    in_savepoint_ = one_in(4);
    std::vector<std::string> kept;
    std::vector<std::string> undone;
    std::string script;
    for (const std::string &key : begin_and_claim(request)) {
      if (one_in(4)) {
        // Sent by itself, so that others get a chance at the key while its completion is undone.
        db_.exec("SAVEPOINT undone;" + work(key, request, undone) + "ROLLBACK TO undone");
      }
      if (one_in(10)) {
        script += "SELECT idem_release('storm', '" + key + "');";
      } else if (one_in(4)) {
        script += "SAVEPOINT kept;" + work(key, request, kept) + "RELEASE kept;";
      } else {
        script += work(key, request, kept);
      }
    }
    const bool commits = !one_in(5);
    const char *undoing = in_savepoint_ ? "ROLLBACK TO claims; COMMIT" : "ROLLBACK";
    log_.rolled_back.insert(undone.begin(), undone.end());
    db_.exec(script + (commits ? "COMMIT" : undoing));
    (commits ? log_.committed : log_.rolled_back).insert(kept.begin(), kept.end());
  }

  idem::test::session db_;
  int number_;
  std::atomic<std::int64_t> &claims_;
  std::mt19937 random_;
  storm_log log_;
  int serial_ = 0;
  bool in_savepoint_ = false;
  bool lost_ = false;
};

TEST(Storm, OneEffectPerKeyAndEveryReplayIsTheFirstResponse) {
  idem::test::database db;
  // Nothing but the claim keeps a second effect out of this table.
  db.exec(R"(
    CREATE TABLE effects (key text, response text);
    CREATE PROCEDURE work(key text, response text) LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO effects VALUES (key, response);
      PERFORM idem_complete('storm', key, response);
    END $$;
    CREATE FUNCTION claim_each(keys text[], request jsonb, wait interval)
      RETURNS TABLE (key text, answer text, stored text) LANGUAGE plpgsql AS $$ BEGIN
      RETURN QUERY SELECT k, outcome, response
        FROM unnest(keys) AS k, idem_claim('storm', k, request, wait => wait);
    END $$)");

  const std::int64_t total_claims = idem::test::setting("IDEM_TEST_STORM_CLAIMS", 100'000);
  std::atomic<std::int64_t> claims = 0;
  std::array<storm_log, storm_clients> logs;
  idem::test::in_parallel(storm_clients, [&](int number) {
    logs.at(number) = storm_client{db.direct(), number, claims}.run_until(total_claims);
  });
  // A killed client's last transaction may still be ending.
  db.kill_other_sessions();

  EXPECT_THAT(db.rows("SELECT key FROM effects GROUP BY key HAVING count(*) > 1"),
              testing::IsEmpty());
  EXPECT_THAT(db.rows("SELECT key FROM effects, idem_lookup('storm', key) AS stored"
                      " WHERE stored.response IS DISTINCT FROM effects.response"),
              testing::IsEmpty());
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.requests WHERE status <> 'released'"),
            db.number("SELECT count(*) FROM effects"));

  const idem::test::lines stored = db.rows("SELECT response FROM effects");
  const std::set<std::string> effects{stored.begin(), stored.end()};
  std::map<std::string, int> counts;
  for (const storm_log &log : logs) {
    EXPECT_TRUE(std::ranges::includes(effects, log.replayed));
    EXPECT_TRUE(std::ranges::includes(effects, log.committed));
    EXPECT_TRUE(std::ranges::none_of(
        log.rolled_back, [&](const std::string &response) { return effects.contains(response); }));
    for (const auto &[what, count] : log.counts) {
      counts[what] += count;
    }
  }
  for (const char *seen : {"claimed", "replay", "in_progress", "mismatch", "killed",
                           "READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"}) {
    EXPECT_GT(counts[seen], 0) << seen;
  }
  EXPECT_FALSE(counts.contains("resumed"));
  std::cout << claims << " claims, " << effects.size() << " effects, "
            << testing::PrintToString(counts) << '\n';
}

}  // namespace
