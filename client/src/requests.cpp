#include "idem/requests.hpp"

#include "call.hpp"
#include "outcomes.hpp"

namespace idem {
namespace {

claim_result call_for_claim(pqxx::transaction_base &tx, const std::string &function,
                            std::initializer_list<detail::argument> arguments) {
  const detail::row row = detail::call_one(
      tx, "SELECT *, extract(epoch FROM retry_after) AS retry_seconds FROM " + function, arguments);
  std::optional<std::string> body = row.bytea("response_bytes");
  return {.outcome = detail::parse_claim_outcome(row.text("outcome").value()),
          .body = body ? std::move(body) : row.text("response"),
          .meta = row.text("meta"),
          .attempt = row.integer<int>("attempt"),
          .step = row.text("step"),
          .state = row.text("state"),
          .retry_after = row.seconds("retry_seconds")};
}

}  // namespace

claim_result claim(pqxx::transaction_base &tx, const request &asked) {
  return call_for_claim(
      tx, "idem_claim($1, $2, $3, $4, $5, $6)",
      {asked.scope, asked.key, asked.request, asked.ttl, asked.lease, asked.wait});
}

void complete(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
              const response &answer, std::optional<int> attempt) {
  detail::call(tx, "SELECT idem_complete($1, $2, $3::bytea, $4, $5)",
               {scope, key, detail::bytes{answer.body}, answer.meta, attempt});
}

void checkpoint(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
                std::string_view step, std::optional<std::string_view> state,
                std::optional<int> attempt) {
  detail::call(tx, "SELECT idem_checkpoint($1, $2, $3, $4, $5)",
               {scope, key, step, state, attempt});
}

void renew(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
           std::optional<duration> lease, std::optional<int> attempt) {
  detail::call(tx, "SELECT idem_renew($1, $2, $3, $4)", {scope, key, lease, attempt});
}

void release(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
             std::optional<int> attempt) {
  detail::call(tx, "SELECT idem_release($1, $2, $3)", {scope, key, attempt});
}

claim_result lookup(pqxx::transaction_base &tx, std::string_view scope, std::string_view key) {
  return call_for_claim(tx, "idem_lookup($1, $2)", {scope, key});
}

claim_result takeover(pqxx::transaction_base &tx, std::string_view scope, std::string_view key) {
  return call_for_claim(tx, "idem_takeover($1, $2)", {scope, key});
}

bool forget(pqxx::transaction_base &tx, std::string_view scope, std::string_view key) {
  return detail::call_one(tx, "SELECT idem_forget($1, $2)", {scope, key})
      .boolean("idem_forget")
      .value();
}

bool once(pqxx::transaction_base &tx, std::string_view scope, std::string_view key, duration ttl) {
  return detail::call_one(tx, "SELECT idem_once($1, $2, $3)", {scope, key, ttl})
      .boolean("idem_once")
      .value();
}

std::vector<std::string> once_each(pqxx::transaction_base &tx, std::string_view scope,
                                   const std::vector<std::string> &keys, duration ttl) {
  std::vector<std::string> fresh;
  for (const detail::row &row :
       detail::call(tx, "SELECT idem_once_each($1, $2, $3) AS key", {scope, keys, ttl})) {
    fresh.push_back(row.text("key").value());
  }
  return fresh;
}

}  // namespace idem
