#include "idem/events.hpp"

#include <array>

#include "call.hpp"

namespace idem {
namespace {

/// A payload is always the second parameter.
std::string event_call(const char *function, bool binary) {
  return std::string{"SELECT "} + function + (binary ? "($1, $2::bytea" : "($1, $2::text") +
         ", $3, $4, $5, $6) AS id";
}

detail::argument payload_argument(std::string_view payload, bool binary) {
  return binary ? detail::argument{detail::bytes{payload}} : detail::argument{payload};
}

int count_receipts(pqxx::transaction_base &tx, const std::string &function,
                   std::initializer_list<detail::argument> arguments) {
  return detail::call_one(tx, "SELECT " + function + " AS good", arguments)
      .integer<int>("good")
      .value();
}

}  // namespace

std::string emit(pqxx::transaction_base &tx, std::string_view topic, std::string_view payload,
                 const emit_options &options) {
  return detail::call_one(tx, event_call("idem_emit", options.binary),
                          {topic, payload_argument(payload, options.binary), options.key,
                           options.headers, options.delay, options.checkable})
      .text("id")
      .value();
}

event_outcome resolve_event(pqxx::transaction_base &tx, std::string_view id) {
  const detail::row row = detail::call_one(tx, "SELECT idem_event_resolve($1) AS outcome", {id});
  return row.text("outcome") == "committed" ? event_outcome::committed : event_outcome::rolled_back;
}

std::string prepare_event(pqxx::transaction_base &tx, std::string_view topic,
                          std::string_view payload, std::string_view origin,
                          const prepare_options &options) {
  return detail::call_one(tx, event_call("idem_event_prepare", options.binary),
                          {topic, payload_argument(payload, options.binary), origin, options.key,
                           options.headers, options.check_after})
      .text("id")
      .value();
}

void mark_event(pqxx::transaction_base &tx, std::string_view id) {
  detail::call(tx, "SELECT idem_event_mark($1)", {id});
}

void confirm_event(pqxx::transaction_base &tx, std::string_view id) {
  detail::call(tx, "SELECT idem_event_confirm($1)", {id});
}

void cancel_event(pqxx::transaction_base &tx, std::string_view id) {
  detail::call(tx, "SELECT idem_event_cancel($1)", {id});
}

namespace outbox {

std::vector<event> fetch(pqxx::transaction_base &tx, const fetch_options &options) {
  std::vector<event> events;
  for (const detail::row &row : detail::call(
           tx, "SELECT * FROM idem_outbox_fetch($1, $2, $3, $4, $5)",
           {options.topics, options.max_events, options.lease, options.wait, options.max_bytes})) {
    std::optional<std::string> bytes = row.bytea("payload_bytes");
    const bool binary = bytes.has_value();
    events.push_back({.id = row.text("id").value(),
                      .topic = row.text("topic").value(),
                      .key = row.text("key"),
                      .payload = bytes ? std::move(*bytes) : row.text("payload").value(),
                      .binary = binary,
                      .headers = row.text("headers"),
                      .attempt = row.integer<int>("attempt").value(),
                      .receipt = row.integer("receipt").value()});
  }
  return events;
}

int ack(pqxx::transaction_base &tx, const std::vector<std::int64_t> &receipts) {
  return count_receipts(tx, "idem_outbox_ack($1)", {receipts});
}

int release(pqxx::transaction_base &tx, const std::vector<std::int64_t> &receipts) {
  return count_receipts(tx, "idem_outbox_release($1)", {receipts});
}

int renew(pqxx::transaction_base &tx, const std::vector<std::int64_t> &receipts, duration lease) {
  return count_receipts(tx, "idem_outbox_renew($1, $2)", {receipts, lease});
}

bool nack(pqxx::transaction_base &tx, std::int64_t receipt, std::string_view error, failure kind,
          std::optional<duration> retry_after) {
  constexpr std::array kind_names{"rejected", "unreachable", "permanent"};
  return count_receipts(
             tx, "idem_outbox_nack($1, $2, $3, $4)::int",
             {receipt, error, kind_names.at(static_cast<std::size_t>(kind)), retry_after}) > 0;
}

}  // namespace outbox
}  // namespace idem
