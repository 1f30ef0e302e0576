// The Idempotency-Key header, for any web framework.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "idem/client.hpp"
#include "idem/steps.hpp"

namespace idem::http {

/// Names and values, in order. A name may repeat.
using fields = std::vector<std::pair<std::string, std::string>>;

/// The views must last for the call.
struct request {
  /// The authenticated user or account, never a value that the client is free to choose. Keys are
  /// kept apart by it, so that nobody is replayed another's response.
  std::string_view caller{};
  std::string_view method{};
  /// The path with its query string.
  std::string_view target{};
  /// Only Idempotency-Key and Content-Type are read.
  fields headers{};
  std::string_view body{};
};

struct response {
  int status = 200;
  fields headers{};
  std::string body{};
  /// Set on a response that was read from the store.
  bool replayed = false;
};

/// The most that options::max_body can be.
inline constexpr std::size_t body_limit = std::size_t{7} << 20;

struct options {
  /// These three are as in idem::request.
  duration ttl = default_ttl;
  duration lease = std::chrono::minutes{1};
  duration wait{};
  std::optional<idem::isolation> isolation{};
  /// A larger request body gets 413.
  std::size_t max_body = body_limit;
  /// The URL of your page on keys and their expiry: the `type` of every problem.
  std::string documentation{};
};

/// Every caller's scope starts with this.
inline constexpr std::string_view scope_prefix = "http/";

using handler = std::function<response(pqxx::dbtransaction &)>;
using steps_handler = std::function<response(steps &)>;

/// Runs the handler once for each caller and key, under client::run, and returns what to send: its
/// response, a replay of it, or a 400, 409, 413, 414 or 422 as application/problem+json.
///
/// A 5xx, 408, 425 or 429 from the handler is rolled back and not stored. An exception passes
/// through. An empty caller throws std::invalid_argument.
[[nodiscard]] response run(client &db, const request &received, const handler &handle,
                           const options &settings = {});

/// The same under client::run_steps. A response that is not stored leaves the finished steps in
/// place, for a retry to go on from. `input` is as in steps_options.
[[nodiscard]] response run_steps(client &db, const request &received, const steps_handler &handle,
                                 const options &settings = {}, std::string input = {});

/// client::finish_abandoned for a request of http::run_steps.
std::optional<response> finish_abandoned(client &db, const abandoned_request &abandoned,
                                         const steps_handler &handle, const options &settings = {});

}  // namespace idem::http
