#include "payments.hpp"

#include <httplib.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>
#include <tuple>

#include "loopback_server.hpp"

namespace shop {
namespace {

using nlohmann::json;

struct order {
  std::string merchant;
  std::string token;
  /// The processor's name for the card, never its number.
  std::string card;
  int cents = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(order, merchant, token, card, cents)

/// The new payment's id, or nothing if the token is no good.
std::string record_payment(pqxx::transaction_base &tx, const order &asked) {
  if (idem::try_token_consume(tx, token_scope, asked.token, asked.merchant) !=
      idem::token_outcome::consumed) {
    return {};
  }
  return tx
      .exec("INSERT INTO payments (merchant, cents) VALUES (" + tx.quote(asked.merchant) + ", " +
            tx.quote(asked.cents) + ") RETURNING id")[0][0]
      .as<std::string>();
}

/// The charge's id, or nothing if the card is declined. Any other answer leaves it unknown whether
/// the card was charged, so it is an exception, and the step is run again with the same key.
std::string charge_card(int processor_port, const std::string &key, const order &asked) {
  const httplib::Result answer = httplib::Client{loopback, processor_port}.Post(
      "/charges", httplib::Headers{{"Idempotency-Key", key}},
      httplib::Params{{"card", asked.card}, {"cents", std::to_string(asked.cents)}});
  if (!answer || (answer->status != 200 && answer->status != 402)) {
    throw std::runtime_error{"the card processor gave no clear answer"};
  }
  return answer->status == 200 ? answer->body : "";
}

void settle_payment(pqxx::transaction_base &tx, const order &asked, const std::string &payment,
                    const std::string &charge) {
  // Each of these throws unless the row ends up as asked.
  const idem::rows::address row{"payments", json{{"id", std::stoll(payment)}}.dump()};
  if (charge.empty()) {
    std::ignore = idem::rows::transition(tx, row, "declined");
    return;
  }
  std::ignore =
      idem::rows::transition(tx, row, "paid", {.changes = json{{"charge", charge}}.dump()});
  std::ignore = idem::rows::adjust(tx, {"merchants", json{{"id", asked.merchant}}.dump()},
                                   "balance", asked.cents, "payment " + payment);
}

}  // namespace

void create_tables(idem::client &db) {
  db.transact([](pqxx::transaction_base &tx) {
    tx.exec(R"(
      CREATE TABLE merchants (
        id text PRIMARY KEY, key_hash bytea NOT NULL UNIQUE, balance bigint NOT NULL DEFAULT 0);
      INSERT INTO merchants VALUES ('acme', sha256('demo'));
      CREATE TABLE payments (
        id bigserial PRIMARY KEY, merchant text NOT NULL REFERENCES merchants, cents int NOT NULL,
        state text NOT NULL DEFAULT 'pending', charge text);
      SELECT idem_machine_define('payments', 'state', '{"pending": ["paid", "declined"]}',
                                 initial => '{pending}'))");
  });
}

std::optional<std::string> authenticate(idem::client &db, const std::string &authorization) {
  constexpr std::string_view scheme = "Bearer ";
  const auto printable = [](char c) { return c >= ' ' && c <= '~'; };
  if (!authorization.starts_with(scheme) ||
      !std::all_of(authorization.begin(), authorization.end(), printable)) {
    return std::nullopt;
  }
  const pqxx::result found = db.transact(
      [&](pqxx::transaction_base &tx) {
        return tx.exec("SELECT id FROM merchants WHERE key_hash = sha256(convert_to(" +
                       tx.quote(authorization.substr(scheme.size())) + ", 'UTF8'))");
      },
      {.idempotent = true});
  return found.empty() ? std::nullopt : std::optional{found[0][0].as<std::string>()};
}

std::optional<std::string> read_order(const std::string &merchant, const std::string &body) {
  json sent = json::parse(body, nullptr, false);
  if (!sent.is_object() || !sent["token"].is_string() || !sent["card"].is_string() ||
      !sent["cents"].is_number_unsigned() || sent["cents"] < 1 || sent["cents"] > 99'999'999) {
    return std::nullopt;
  }
  return json(order{merchant, sent["token"], sent["card"], sent["cents"]}).dump();
}

idem::http::response pay(idem::steps &steps, int processor_port) {
  const auto asked = json::parse(steps.input()).get<order>();

  const std::string payment =
      steps.transact("record", [&](auto &tx) { return record_payment(tx, asked); });
  if (payment.empty()) {
    return problem(403, "The token is spent, expired or unknown.");
  }
  const std::string charge = steps.call(
      "charge", [&](const std::string &key) { return charge_card(processor_port, key, asked); });
  steps.transact("settle", [&](auto &tx) { settle_payment(tx, asked, payment, charge); });

  if (charge.empty()) {
    return problem(402, "The card was declined.");
  }
  return {201,
          {{"Content-Type", "application/json"}},
          json{{"payment", payment}, {"charge", charge}, {"cents", asked.cents}}.dump()};
}

int sweep(idem::client &db, int processor_port) {
  const auto handler = [&](idem::steps &steps) { return pay(steps, processor_port); };
  int finished = 0;
  const auto list = [](auto &tx) { return idem::abandoned_requests(tx, idem::http::scope_prefix); };
  for (const auto &left : db.transact(list)) {
    try {
      if (idem::http::finish_abandoned(db, left, handler)) {
        ++finished;
      }
    } catch (const std::exception &failure) {
      std::cerr << left.scope << ' ' << left.key << ": " << failure.what() << '\n';
    }
  }
  return finished;
}

idem::http::response problem(int status, const std::string &detail) {
  return {status,
          {{"Content-Type", "application/problem+json"}},
          json{{"status", status}, {"detail", detail}}.dump()};
}

}  // namespace shop
