// The request functions of the extension, each one statement in the caller's transaction.
// A failure is a pqxx::sql_error, and aborts that transaction.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "idem/types.hpp"

namespace idem {

inline constexpr duration default_ttl = std::chrono::days{7};

/// What is asked, and by whom.
struct request {
  /// Who is asking and for what, such as "acme/payments".
  std::string scope{};
  /// Their request or order number.
  std::string key{};
  /// JSON. A repeat of the key must bring an equal value.
  std::optional<std::string> request{};
  /// How long the key is remembered once it is finished.
  duration ttl = default_ttl;
  /// How long a claim that is committed unfinished stays with its holder.
  duration lease = std::chrono::minutes{1};
  /// How long to wait for another holder of the key.
  duration wait{};
};

/// What is stored for repeats of a request.
struct response {
  /// Any bytes. Stored as bytea.
  std::string body{};
  /// JSON, for a status code and headers. It comes back as an equal value, not as the same text.
  std::optional<std::string> meta{};
};

enum class claim_outcome { claimed, resumed, replay, in_progress, mismatch, abandoned, unknown };

[[nodiscard]] std::string_view to_string(claim_outcome outcome);

struct claim_result {
  claim_outcome outcome = claim_outcome::unknown;
  /// With replay: the response, whether it was stored as text or as bytes, and its meta.
  std::optional<std::string> body{};
  std::optional<std::string> meta{};
  /// With claimed and resumed: what later transactions pass to prove that they hold the claim.
  std::optional<int> attempt{};
  /// The last checkpoint; state is JSON.
  std::optional<std::string> step{};
  std::optional<std::string> state{};
  /// With in_progress: when to ask again.
  std::optional<duration> retry_after{};
};

/// Claims a key. Do the work only on claimed or resumed.
[[nodiscard]] claim_result claim(pqxx::transaction_base &tx, const request &asked);

// Outside the claiming transaction, these four need the claim's attempt. Each throws
// claim_not_held unless the caller holds the claim.

/// Finishes a claim and stores its response.
void complete(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
              const response &answer = {}, std::optional<int> attempt = {});

/// Records how far the work has come, and renews the lease. `state` is JSON.
void checkpoint(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
                std::string_view step, std::optional<std::string_view> state = {},
                std::optional<int> attempt = {});

/// Renews the lease, by default for as long as it was claimed.
void renew(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
           std::optional<duration> lease = {}, std::optional<int> attempt = {});

/// Gives a claim up unfinished.
void release(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
             std::optional<int> attempt = {});

/// Claims nothing, and works on a standby: replay, in_progress, abandoned or unknown.
[[nodiscard]] claim_result lookup(pqxx::transaction_base &tx, std::string_view scope,
                                  std::string_view key);

/// Resumes an abandoned claim without its request. Needs the admin level.
[[nodiscard]] claim_result takeover(pqxx::transaction_base &tx, std::string_view scope,
                                    std::string_view key);

/// Removes a key, and says whether there was one. Needs the admin level.
[[nodiscard]] bool forget(pqxx::transaction_base &tx, std::string_view scope, std::string_view key);

/// True the first time. Throws failed_outcome on a key with a stored, unfinished claim.
[[nodiscard]] bool once(pqxx::transaction_base &tx, std::string_view scope, std::string_view key,
                        duration ttl = default_ttl);

/// The keys that are new, each once.
[[nodiscard]] std::vector<std::string> once_each(pqxx::transaction_base &tx, std::string_view scope,
                                                 const std::vector<std::string> &keys,
                                                 duration ttl = default_ttl);

}  // namespace idem
