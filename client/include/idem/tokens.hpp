// One-time tokens, each call one statement in the caller's transaction.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "idem/types.hpp"

namespace idem {

struct token_options {
  /// Whom the token is for. Spending it needs the same subject.
  std::optional<std::string> subject{};
  /// Tokens of one scope, subject and intent share a single use. Needs a subject.
  std::optional<std::string> intent{};
  duration ttl = std::chrono::hours{1};
};

enum class token_outcome { consumed, used, expired, unknown };

[[nodiscard]] std::string_view to_string(token_outcome outcome);

[[nodiscard]] std::string token_issue(pqxx::transaction_base &tx, std::string_view scope,
                                      const token_options &options = {});

// In these three, `token` can be whatever bytes a client sent.

/// Spends a token, or throws failed_outcome.
void token_consume(pqxx::transaction_base &tx, std::string_view scope, std::string_view token,
                   std::optional<std::string_view> subject = {});

/// Spends a token if it can. Do the work only on consumed.
[[nodiscard]] token_outcome try_token_consume(pqxx::transaction_base &tx, std::string_view scope,
                                              std::string_view token,
                                              std::optional<std::string_view> subject = {});

/// The request key that a token and its siblings stand for. It spends nothing, and throws
/// failed_outcome if the token is expired or unknown.
[[nodiscard]] std::string token_key(pqxx::transaction_base &tx, std::string_view scope,
                                    std::string_view token,
                                    std::optional<std::string_view> subject = {});

}  // namespace idem
