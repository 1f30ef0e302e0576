#include "torture/stage.hpp"

namespace idem::test::torture {
namespace {

using namespace std::chrono_literals;

// fsync, full_page_writes and synchronous_commit keep their defaults.
cluster::settings server_settings() {
  return {"log_line_prefix=%e %m [%p] ", "log_min_error_statement=panic", "deadlock_timeout=100ms",
          "autovacuum_naptime=2s", "wal_keep_size=512MB", "jit=off",
          // Leaves asynchronous commits exposed to a crash for longer.
          "wal_writer_delay=10s"};
}

std::string script(const std::string &name) {
  return read_file(IDEM_SOURCE_DIR "/test/torture/" + name);
}

std::map<std::int64_t, std::int64_t> pairs_of(const lines &rows) {
  std::map<std::int64_t, std::int64_t> pairs;
  for (const std::string &row : rows) {
    pairs[std::stoll(row)] = std::stoll(row.substr(row.find('|') + 1));
  }
  return pairs;
}

}  // namespace

stage::stage()
    : primary_{std::make_unique<cluster>(server_settings())},
      port_{primary_->port()},
      network{primary_->at()},
      consumer_network{consumer_.direct()} {
  session db{direct()};
  db.exec("CREATE EXTENSION idem;" + script("workload.sql"));
  db.exec("INSERT INTO account SELECT generate_series(0, $1 - 1), $2",
          {std::to_string(account_count), std::to_string(opening_balance)});
  db.exec("INSERT INTO document (id) SELECT generate_series(0, $1 - 1)",
          {std::to_string(document_count)});
  consumer_.exec(script("consumer.sql"));
  for (int number = 0; number < relay_count; ++number) {
    restart_relay(number);
  }
  transaction_manager_ =
      std::jthread{[this](const std::stop_token &stop) { settle_prepared_transactions(stop); }};
}

endpoint stage::direct() const {
  endpoint current = cluster::shared().at();
  current.port = port_;
  return current;
}

void stage::fail_over_to(std::unique_ptr<cluster> promoted) {
  earlier_logs_ += primary_->log();
  primary_ = std::move(promoted);
  port_ = primary_->port();
  network.redirect(port_);
}

void stage::restart_relay(int number) {
  const std::string source = networked().url();
  process &started = relays_.at(number).emplace(
      command{IDEM_COMMAND, "relay", "-d", source, "--to", consumer_network.at().url(), "--handler",
              "handle", "--origin", "shop=" + source, "--set", "lease=1s"});
  // A relay waits out an outage only once it has started.
  wait_until("a relay starts", [&] { return !started.errors().empty(); });
}

// A transaction's name holds the decision, so it can be carried out after any fault.
void stage::settle_prepared_transactions(const std::stop_token &stop) const {
  std::optional<session> db;
  for (; !stop.stop_requested(); std::this_thread::sleep_for(20ms)) {
    try {
      if (!db) {
        db.emplace(direct());
      }
      for (const std::string &name : db->rows("SELECT gid FROM pg_prepared_xacts")) {
        if (!holds_prepared) {
          db->exec(name.substr(0, name.find(' ')) + " PREPARED '" + name + "'");
        }
      }
    } catch (const sql_failure &) {
      db.reset();
    }
  }
}

void stage::finish(history &recorded) {
  session db{direct()};
  try {
    db.wait_for("SELECT NOT EXISTS (SELECT FROM pg_prepared_xacts)");
    db.wait_for(
        "SELECT NOT EXISTS (SELECT FROM idem.event) AND NOT EXISTS (SELECT FROM "
        "idem.parked_event)");
  } catch (const std::runtime_error &stall) {
    recorded.stalls.push_back(stall.what() + ('\n' + relay(0).errors()));
  }
  for (int number = 0; number < relay_count; ++number) {
    if (!relay(number).is_running()) {
      recorded.relay_deaths.push_back(relay(number).errors());
    }
  }
  final_state &state = recorded.state;
  for (const std::string &id : db.rows("SELECT transaction FROM journal")) {
    state.journal.insert(std::stoll(id));
  }
  state.balances = pairs_of(db.rows("SELECT id, balance FROM account"));
  state.edits_by_document = pairs_of(db.rows("SELECT id, edits FROM document"));
  for (const std::string &event : consumer_.rows("SELECT event FROM delivery ORDER BY position")) {
    state.deliveries.push_back(std::stoll(event));
  }
  recorded.server_log = earlier_logs_ + primary_->log();
}

}  // namespace idem::test::torture
