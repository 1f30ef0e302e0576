#include "idem/tokens.hpp"

#include <array>

#include "call.hpp"
#include "outcome_names.hpp"

namespace idem {
namespace {

constexpr std::array<std::string_view, 4> token_outcome_names{"consumed", "used", "expired",
                                                              "unknown"};

// The token goes as bytes: as text, garbage with a NUL or bad UTF-8 would be an error, not unknown.
token_outcome spend_token(pqxx::transaction_base &tx, std::string_view scope,
                          std::string_view token, std::optional<std::string_view> subject,
                          bool or_fail) {
  const detail::row row = detail::call_one(
      tx, "SELECT idem_token_consume($1, encode($2::bytea, 'escape'), $3, $4) AS outcome",
      {scope, detail::bytes{token}, subject, or_fail});
  return detail::outcome_named<token_outcome>(token_outcome_names, row.text("outcome").value());
}

}  // namespace

std::string_view to_string(token_outcome outcome) {
  return token_outcome_names.at(static_cast<std::size_t>(outcome));
}

std::string token_issue(pqxx::transaction_base &tx, std::string_view scope,
                        const token_options &options) {
  return detail::call_one(tx, "SELECT idem_token_issue($1, $2, $3, $4) AS token",
                          {scope, options.subject, options.intent, options.ttl})
      .text("token")
      .value();
}

void token_consume(pqxx::transaction_base &tx, std::string_view scope, std::string_view token,
                   std::optional<std::string_view> subject) {
  spend_token(tx, scope, token, subject, true);
}

token_outcome try_token_consume(pqxx::transaction_base &tx, std::string_view scope,
                                std::string_view token, std::optional<std::string_view> subject) {
  return spend_token(tx, scope, token, subject, false);
}

std::string token_key(pqxx::transaction_base &tx, std::string_view scope, std::string_view token,
                      std::optional<std::string_view> subject) {
  return detail::call_one(tx, "SELECT idem_token_key($1, encode($2::bytea, 'escape'), $3) AS key",
                          {scope, detail::bytes{token}, subject})
      .text("key")
      .value();
}

}  // namespace idem
