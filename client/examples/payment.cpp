// Charges an account once, however often the request arrives.
// It connects as psql does, to a database that has the extension.
#include <idem/idem.hpp>
#include <iostream>
#include <string>

namespace {

idem::reply charge(idem::client &db, const std::string &key, int cents) {
  const std::string request = R"({"cents": )" + std::to_string(cents) + "}";
  return db.run(
      {.scope = "acme/payments", .key = key, .request = request}, [&](pqxx::transaction_base &tx) {
        const pqxx::result added =
            tx.exec("INSERT INTO charges (cents) VALUES (" + tx.quote(cents) + ") RETURNING id");
        return R"({"charge": )" + added[0][0].as<std::string>() + "}";
      });
}

}  // namespace

int main() try {
  idem::client db;
  db.transact([](pqxx::transaction_base &tx) {
    tx.exec("CREATE TABLE charges (id serial PRIMARY KEY, cents int NOT NULL)");
  });

  const idem::reply first = charge(db, "order-1", 500);
  const idem::reply repeat = charge(db, "order-1", 500);
  std::cout << "first:  " << first.body << "\nrepeat: " << repeat.body << '\n';

  try {
    charge(db, "order-1", 900);
  } catch (const idem::mismatch &refusal) {
    std::cout << refusal.what() << '\n';
    return repeat.replayed && repeat.body == first.body ? 0 : 1;
  }
  return 1;
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
