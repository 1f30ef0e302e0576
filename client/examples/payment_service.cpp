// A payment service that charges a card once, whatever is retried and whenever it is killed.
// It connects as psql does, to a database that has the extension, and listens on loopback.
//
//   payment_service                          a tour: set up, serve, pay and pay again
//   payment_service setup                    make the tables, and a merchant with the key "demo"
//   payment_service processor PORT           a stand-in for the card processor
//   payment_service serve PORT PROCESSOR     the service; PROCESSOR is the processor's port
//   payment_service sweep PROCESSOR          finish the payments that no client came back for
//
//   post() { curl -s -H 'Authorization: Bearer demo' "$@"; }
//   token=$(post -d '' 127.0.0.1:PORT/tokens)
//   body='{"token": "'$token'", "card": "visa", "cents": 500}'
//   post -i -H 'Idempotency-Key: order-1' --json "$body" 127.0.0.1:PORT/payments
#include <httplib.h>

#include <idem/idem.hpp>
#include <iostream>
#include <string>
#include <vector>

#include "payment_service/card_processor.hpp"
#include "payment_service/loopback_server.hpp"
#include "payment_service/payments.hpp"
#include "payment_service/routes.hpp"

namespace {

int tour() {
  idem::client db;
  shop::create_tables(db);
  shop::card_processor processor;
  shop::loopback_server service{
      0, [&](auto &server) { shop::add_routes(server, db, processor.port()); }};

  httplib::Client merchant{shop::loopback, service.port()};
  merchant.set_bearer_token_auth("demo");
  const auto post = [&](const std::string &path, const std::string &key, const std::string &body) {
    const httplib::Result sent =
        merchant.Post(path, {{"Idempotency-Key", key}}, body, "application/json");
    if (!sent) {
      throw std::runtime_error{"no answer from " + path};
    }
    return *sent;
  };
  const std::string token = post("/tokens", "", "").body;
  const auto pay = [&](const std::string &key, const std::string &cents, int expected) {
    const httplib::Response answer =
        post("/payments", key,
             R"({"card": "visa", "token": ")" + token + R"(", "cents": )" + cents + "}");
    std::cout << key << ", " << cents << " cents: " << answer.status << ' ' << answer.body << '\n';
    return answer.status == expected;
  };

  const bool as_expected = pay("order-1", "500", 201) &&  // charged
                           pay("order-1", "500", 201) &&  // a retry is replayed
                           pay("order-1", "900", 422) &&  // the key is another payment's
                           pay("order-2", "500", 403);    // a double click: the token is spent
  std::cout << "charges: " << processor.charges() << '\n';
  return as_expected && processor.charges() == 1 ? 0 : 1;
}

}  // namespace

int main(int argc, char **argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.empty()) {
    return tour();
  }
  if (words[0] == "setup" && words.size() == 1) {
    idem::client db;
    shop::create_tables(db);
  } else if (words[0] == "processor" && words.size() == 2) {
    shop::card_processor{std::stoi(words[1])}.wait();
  } else if (words[0] == "serve" && words.size() == 3) {
    idem::client db;
    const int processor = std::stoi(words[2]);
    shop::loopback_server{std::stoi(words[1]),
                          [&](auto &server) { shop::add_routes(server, db, processor); }}
        .wait();
  } else if (words[0] == "sweep" && words.size() == 2) {
    idem::client db;
    std::cout << "finished: " << shop::sweep(db, std::stoi(words[1])) << '\n';
  } else {
    std::cerr << "usage: payment_service [setup | processor PORT | serve PORT PROCESSOR | "
                 "sweep PROCESSOR]\n";
    return 2;
  }
  return 0;
} catch (const std::exception &failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
