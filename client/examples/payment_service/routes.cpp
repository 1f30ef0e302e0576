#include "routes.hpp"

#include <iostream>
#include <optional>
#include <string>
#include <utility>

#include "payments.hpp"

namespace shop {
namespace {

constexpr std::size_t max_body = std::size_t{16} << 10;

/// Serves `handle(merchant, request)` to merchants with an API key.
template <class Handler>
httplib::Server::Handler for_merchants(idem::client &db, Handler handle) {
  return [&db, handle](const httplib::Request &request, httplib::Response &sent) {
    idem::http::response response;
    try {
      const std::optional<std::string> merchant =
          authenticate(db, request.get_header_value("Authorization"));
      response = merchant ? handle(*merchant, request) : problem(401, "Send your API key.");
    } catch (const std::exception &failure) {
      std::cerr << failure.what() << '\n';
      response = problem(503, "Send the same request again.");
    }
    sent.status = response.status;
    sent.headers.insert(response.headers.begin(), response.headers.end());
    sent.body = std::move(response.body);
  };
}

idem::http::response post_token(idem::client &db, const std::string &merchant) {
  return {201, {{"Content-Type", "text/plain"}}, db.transact([&](pqxx::transaction_base &tx) {
            return idem::token_issue(tx, token_scope, {.subject = merchant});
          })};
}

idem::http::response post_payment(idem::client &db, int processor_port, const std::string &merchant,
                                  const httplib::Request &request) {
  std::optional<std::string> order = read_order(merchant, request.body);
  if (!order) {
    return problem(400, "Send JSON with a token, a card, and cents from 1 to 99999999.");
  }
  return idem::http::run_steps(
      db,
      {.caller = merchant,
       .method = request.method,
       .target = request.target,
       .headers = {request.headers.begin(), request.headers.end()},
       .body = request.body},
      [&](idem::steps &steps) { return pay(steps, processor_port); }, {}, std::move(*order));
}

}  // namespace

void add_routes(httplib::Server &server, idem::client &db, int processor_port) {
  server.set_payload_max_length(max_body);
  server.Post("/tokens", for_merchants(db, [&db](const std::string &merchant, const auto &) {
                return post_token(db, merchant);
              }));
  server.Post("/payments",
              for_merchants(db, [&db, processor_port](const auto &merchant, const auto &request) {
                return post_payment(db, processor_port, merchant, request);
              }));
}

}  // namespace shop
