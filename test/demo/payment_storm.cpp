// The same storm of payments without and with pg_idem, counted from the database.
#include <atomic>
#include <chrono>
#include <functional>
#include <idem/idem.hpp>
#include <iostream>
#include <set>
#include <string>

#include "relay/peers/relay_process.hpp"
#include "relay/peers/webhook.hpp"
#include "support/support.hpp"

namespace {

using idem::test::fate;

constexpr int payment_count = 500;
constexpr int copies = 3;
constexpr int senders = 12;
constexpr int cut_one_commit_in = 10;
constexpr int reuse_one_key_in = 10;

struct payment {
  int order;
  int cents;
};

payment payment_for(int order) {
  return {.order = order, .cents = 1000 + order};
}

std::string charge(pqxx::transaction_base &tx, const payment &asked) {
  tx.exec("INSERT INTO charges VALUES (" + tx.quote(asked.order) + ", " + tx.quote(asked.cents) +
          ")");
  return "paid";
}

/// What a careful service does anyway: a transaction, tried again if the connection is lost.
void pay_without_idem(idem::client &db, const payment &asked) {
  db.transact([&](pqxx::transaction_base &tx) { charge(tx, asked); }, {.idempotent = true});
}

void pay_with_idem(idem::client &db, const payment &asked) {
  const idem::request request{.scope = "shop/payments",
                              .key = "order-" + std::to_string(asked.order),
                              .request = R"({"cents": )" + std::to_string(asked.cents) + "}",
                              .wait = std::chrono::seconds{30}};
  try {
    db.run(request, [&](pqxx::transaction_base &tx) {
      idem::emit(tx, "payment.created", R"({"order": )" + std::to_string(asked.order) + "}");
      return charge(tx, asked);
    });
  } catch (const idem::mismatch &) {
    // Refused: the key was used for another amount.
  }
}

void send_storm(const idem::test::endpoint &server,
                const std::function<void(idem::client &, const payment &)> &pay) {
  idem::test::proxy network{server};
  network.on_commit([commits = 0]() mutable {
    if (++commits % cut_one_commit_in != 0) {
      return fate::pass;
    }
    return commits / cut_one_commit_in % 2 == 0 ? fate::cut_before : fate::cut_after;
  });
  idem::client db{network.conninfo(), {.pool_size = senders}};

  // Copies of a payment are next to each other, so different senders have them at the same time.
  std::atomic<int> sent = 0;
  idem::test::in_parallel(senders, [&](int /*sender*/) {
    for (int next = sent++; next < payment_count * copies; next = sent++) {
      pay(db, payment_for(next / copies));
    }
  });
  for (int order = 0; order < payment_count; order += reuse_one_key_in) {
    pay(db, {.order = order, .cents = 99'999});
  }
}

/// Runs the storm from no charges, and adds its line to the table `results`.
void run_and_count(idem::test::database &db, const std::string &role, const std::string &label,
                   const std::function<void(idem::client &, const payment &)> &pay) {
  db.exec("TRUNCATE charges");
  send_storm(db.direct().as(role), pay);
  db.exec(R"(
    INSERT INTO results
    SELECT $1, (SELECT count(*) FROM orders), count(*), count(*) - count(DISTINCT order_id),
           count(*) FILTER (WHERE charges.cents <> orders.cents)
    FROM charges JOIN orders ON orders.id = order_id)",
          {label});
}

/// Prints what the webhook has had, and says whether that is one event for each payment.
bool count_events(idem::test::database &db, const idem::test::webhook &receiver) {
  db.wait_for("SELECT count(*) = 0 FROM idem.events");
  std::set<std::string> events;
  std::set<std::string> payments;
  for (const auto &request : receiver.accepted()) {
    events.insert(request.id);
    payments.insert(request.payload);
  }
  std::cout << "With pg_idem each charge also emitted an event. `idem relay` delivered "
            << events.size() << " events\nto a webhook, for " << payments.size()
            << " different payments.\n";
  return events.size() == payment_count && payments.size() == payment_count;
}

}  // namespace

int main() try {
  idem::test::database db;
  const std::string role = db.make_role();
  db.exec(R"(
    CREATE TABLE orders (id int PRIMARY KEY, cents int NOT NULL);
    CREATE TABLE charges (order_id int NOT NULL REFERENCES orders, cents int NOT NULL);
    CREATE TABLE results (storm text, "payments asked" int, "charges made" int,
                          "double charges" int, "wrong amounts" int))");
  db.exec("BEGIN");
  for (int order = 0; order < payment_count; ++order) {
    db.exec("INSERT INTO orders VALUES ($1, $2)",
            {std::to_string(order), std::to_string(payment_for(order).cents)});
  }
  db.exec("COMMIT");

  std::cout << '\n'
            << payment_count << " payments, each sent " << copies << " times at once.\n"
            << "At one COMMIT in " << cut_one_commit_in
            << " the connection is cut, just before or just after it.\n"
            << "One key in " << reuse_one_key_in << " is then reused for another amount.\n\n"
            << std::flush;
  run_and_count(db, role, "without pg_idem", pay_without_idem);
  const idem::test::webhook receiver;
  const idem::test::relay_process relay{db.direct().as(db.make_role("relay")),
                                        idem::test::route_to(receiver.url())};
  run_and_count(db, role, "with pg_idem", pay_with_idem);
  std::cout << idem::test::output_of({"psql", "--no-psqlrc", "--pset=footer=off",
                                      "--command=TABLE results", db.direct().conninfo()})
            << '\n';

  const std::string all = std::to_string(payment_count);
  const bool charged_once =
      db.rows("TABLE results").back() == "with pg_idem|" + all + '|' + all + "|0|0";
  return count_events(db, receiver) && charged_once ? 0 : 1;
} catch (const std::exception &failure) {
  std::cerr << "demo: " << failure.what() << '\n';
  return 1;
}
