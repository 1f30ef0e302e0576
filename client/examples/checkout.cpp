// A checkout that is safe to repeat at every step: the order is found by its number, its stock is
// taken once, and its state only moves forward.
// It connects as psql does, to a database that has the extension.
#include <idem/idem.hpp>
#include <iostream>
#include <string>

namespace {

namespace rows = idem::rows;

const rows::address teapots{"stock", R"({"sku": "teapot"})"};

rows::address order(int number) {
  return {"orders", R"({"number": )" + std::to_string(number) + "}"};
}

void create_shop(pqxx::transaction_base &tx) {
  tx.exec(R"(
    CREATE TABLE stock (sku text PRIMARY KEY, on_hand int NOT NULL);
    INSERT INTO stock VALUES ('teapot', 3);
    CREATE TABLE orders (id bigserial PRIMARY KEY, number int NOT NULL UNIQUE,
                         quantity int NOT NULL, state text NOT NULL DEFAULT 'placed');
    SELECT idem_machine_define('orders', 'state',
      '{"placed": ["paid", "cancelled"], "paid": ["shipped"]}', initial => '{placed}'))");
}

// Too little stock throws, which also takes the new order back.
rows::outcome place(idem::client &db, int number, int quantity) {
  return db.transact([&](pqxx::transaction_base &tx) {
    const std::string text = std::to_string(number);
    const rows::result placed = rows::insert(
        tx, "orders",
        R"({"number": )" + text + R"(, "quantity": )" + std::to_string(quantity) + "}");
    const rows::result taken = rows::adjust(tx, teapots, "on_hand", -quantity, "order " + text);
    std::cout << "order " << number << ": " << to_string(placed.outcome) << ", stock "
              << taken.data.value() << '\n';
    return placed.outcome;
  });
}

rows::outcome move_to(idem::client &db, int number, const std::string &state) {
  const rows::result moved = db.transact([&](pqxx::transaction_base &tx) {
    return rows::transition(tx, order(number), state, {.or_fail = false});
  });
  std::cout << "order " << number << " to " << state << ": " << to_string(moved.outcome) << '\n';
  return moved.outcome;
}

bool is_sold_out(idem::client &db, int number, int quantity) {
  try {
    place(db, number, quantity);
  } catch (const idem::failed_outcome &refusal) {
    std::cout << refusal.what();
    return true;
  }
  return false;
}

}  // namespace

int main() try {
  using enum rows::outcome;
  idem::client db;
  db.transact(create_shop);

  const bool as_expected =
      place(db, 1001, 2) == applied && place(db, 1001, 2) == exists &&  // a double click
      is_sold_out(db, 1002, 2) && place(db, 1003, 1) == applied &&
      move_to(db, 1001, "paid") == applied && move_to(db, 1001, "shipped") == applied &&
      move_to(db, 1001, "paid") == passed &&  // the bank's notice, once more
      move_to(db, 1001, "cancelled") == illegal;
  return as_expected ? 0 : 1;
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
