// Moves money between two banks, each a database, while their relays are killed at random.
//
// The sender debits the account and emits an event in one transaction. A relay hands the event to
// the other bank, which credits the money or, if it has no such account, emits a refund.
// It connects as psql does, to a database that has the extension, and makes a second one.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <idem/idem.hpp>
#include <iostream>
#include <random>
#include <string>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifndef IDEM_COMMAND
#define IDEM_COMMAND "idem"
#endif

namespace {

constexpr int accounts = 10;
constexpr int opening_balance = 100'000;

constexpr const char *bank_schema = R"sql(
  CREATE EXTENSION IF NOT EXISTS idem;
  CREATE TABLE account (id int PRIMARY KEY, balance bigint NOT NULL CHECK (balance >= 0));

  CREATE FUNCTION send(transfer text, payer int, payee int, amount int) RETURNS void
  LANGUAGE plpgsql AS $$
  BEGIN
    IF idem_barrier(transfer, 'debit', 'action') = 'run' THEN
      UPDATE account SET balance = balance - amount WHERE id = payer RETURNING id INTO STRICT payer;
      PERFORM idem_emit('transfer.credit', key => payer::text, payload =>
        jsonb_build_object('transfer', transfer, 'payer', payer, 'payee', payee, 'amount', amount));
    END IF;
  END $$;

  -- The relay's handler. The barriers hold for ever, however late an event is repeated.
  CREATE FUNCTION receive(topic text, payload jsonb) RETURNS void LANGUAGE plpgsql AS $$
  DECLARE
    transfer text = payload->>'transfer';
    amount int = payload->'amount';
  BEGIN
    IF topic = 'transfer.refund' THEN
      IF idem_barrier(transfer, 'debit', 'compensate') = 'run' THEN
        UPDATE account SET balance = balance + amount WHERE id = (payload->'payer')::int;
      END IF;
    ELSIF idem_barrier(transfer, 'credit', 'action') = 'run' THEN
      UPDATE account SET balance = balance + amount WHERE id = (payload->'payee')::int;
      IF NOT FOUND THEN
        PERFORM idem_emit('transfer.refund', payload);
      END IF;
    END IF;
  END $$;
)sql";

std::string ask(idem::client &db, const std::string &sql) {
  return db.transact([&](auto &tx) { return std::string{tx.exec(sql)[0][0].c_str()}; });
}

/// CREATE and DROP DATABASE cannot run in a transaction.
void administer(const std::string &command, const std::string &database) {
  pqxx::connection connection;
  pqxx::nontransaction{connection}.exec(command + ' ' + connection.quote_name(database));
}

/// An `idem relay` process that takes one bank's events to the other.
class relay {
 public:
  relay(const std::string &from, const std::string &to)
      : arguments_{IDEM_COMMAND,          "relay",     "-d",      from,    "--to",
                   "postgresql:///" + to, "--handler", "receive", "--set", "lease=1s"} {
    start();
  }
  relay(const relay &) = delete;
  relay &operator=(const relay &) = delete;
  ~relay() { kill(); }

  void kill_and_restart() {
    kill();
    start();
  }

 private:
  void start() {
    std::vector<char *> words;
    words.reserve(arguments_.size() + 1);
    for (std::string &argument : arguments_) {
      words.push_back(argument.data());
    }
    words.push_back(nullptr);
    if (const int error = posix_spawnp(&pid_, words[0], nullptr, nullptr, words.data(), environ)) {
      throw std::system_error{error, std::generic_category(), "could not start " + arguments_[0]};
    }
  }

  void kill() {
    if (pid_ > 0) {
      ::kill(pid_, SIGKILL);
      waitpid(std::exchange(pid_, 0), nullptr, 0);
    }
  }

  std::vector<std::string> arguments_;
  pid_t pid_ = 0;
};

struct bank {
  explicit bank(const std::string &database) : name{database}, db{"postgresql:///" + database} {
    db.transact([](pqxx::transaction_base &tx) {
      tx.exec(bank_schema);
      tx.exec("INSERT INTO account SELECT generate_series(0, " + tx.quote(accounts - 1) + "), " +
              tx.quote(opening_balance));
    });
    expected.fill(opening_balance);
  }

  bool is_quiet() { return ask(db, "SELECT count(*) FROM idem.events") == "0"; }

  bool balances_are_right() {
    std::string wanted;
    for (const int balance : expected) {
      wanted += std::to_string(balance) + ' ';
    }
    const std::string found =
        ask(db, "SELECT string_agg(balance || ' ', '' ORDER BY id) FROM account");
    std::cout << name << "\n  expected: " << wanted << "\n  found:    " << found << '\n';
    return found == wanted;
  }

  std::string name;
  idem::client db;
  std::array<int, accounts> expected{};
};

void send_at_random(const std::string &transfer, bank &from, bank &to, std::mt19937 &random) {
  const auto payer = random() % accounts;
  // Some go to an account that does not exist.
  const auto payee = random() % (accounts + 2);
  const int amount = 1 + static_cast<int>(random() % 100);
  from.db.transact(
      [&](pqxx::transaction_base &tx) {
        tx.exec("SELECT send(" + tx.quote(transfer) + ", " + tx.quote(payer) + ", " +
                tx.quote(payee) + ", " + tx.quote(amount) + ")");
      },
      {.idempotent = true});
  if (payee < accounts) {
    from.expected.at(payer) -= amount;
    to.expected.at(payee) += amount;
  }
}

bool money_is_conserved(bank west, bank east) {
  using namespace std::chrono_literals;
  std::array<relay, 4> relays{{{west.name, east.name},
                               {west.name, east.name},
                               {east.name, west.name},
                               {east.name, west.name}}};
  std::mt19937 random{std::random_device{}()};
  for (int number = 0; number < 500; ++number) {
    send_at_random("west-" + std::to_string(number), west, east, random);
    send_at_random("east-" + std::to_string(number), east, west, random);
    if (random() % 20 == 0) {
      relays.at(random() % relays.size()).kill_and_restart();
    }
    std::this_thread::sleep_for(2ms);
  }
  // A credit that is delivered between two looks may leave a refund in the bank looked at first.
  const auto deadline = std::chrono::steady_clock::now() + 2min;
  while (!(west.is_quiet() && east.is_quiet() && west.is_quiet()) &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(50ms);
  }
  const bool west_is_right = west.balances_are_right();
  return east.balances_are_right() && west_is_right;
}

}  // namespace

int main() try {
  const std::string west = pqxx::connection{}.dbname();
  const std::string east = west + "_east";
  administer("CREATE DATABASE", east);
  const bool is_conserved = money_is_conserved(bank{west}, bank{east});
  administer("DROP DATABASE", east);
  return is_conserved ? 0 : 1;
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
