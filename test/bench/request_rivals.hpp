// The ways to protect one request, each around the same work: an UPDATE by primary key.
#pragma once

#include <functional>
#include <string>

#include "bench/bench.hpp"
#include "bench/redis.hpp"
#include "idem/requests.hpp"

namespace idem::bench {

inline constexpr const char *request_scope = "acme/payments";
inline constexpr const char *request_body = R"({"account":4711,"cents":12990000,"currency":"EUR"})";
inline constexpr const char *response_body =
    R"({"payment":"pay_0123456789abcdef","status":"paid","fee":129})";

/// The accounts, and the table of keys that the hand-written and library rivals use.
void create_request_tables(test::session &db);

/// Handles a request on the connection of one of the usual clients. True if it was a replay.
using handler = std::function<bool(int client, const std::string &key)>;

[[nodiscard]] handler with_client_run(const test::endpoint &to, duration ttl = default_ttl);
[[nodiscard]] handler unprotected(const test::endpoint &to);
/// SET NX, the transaction, SET. Not atomic.
[[nodiscard]] handler with_redis_token(const test::endpoint &to, const redis_server &redis);
/// INSERT ... ON CONFLICT, the work and UPDATE, in one transaction.
[[nodiscard]] handler hand_written(const test::endpoint &to);

enum class key_commit { begin_and_commit, autocommit };
/// The key in a transaction of its own, then the work and UPDATE.
[[nodiscard]] handler like_a_library(const test::endpoint &to, key_commit how);

/// Requests a second, each with a new key.
[[nodiscard]] measure new_keys(handler handle);
/// Requests a second, each a repeat of one that this makes first.
[[nodiscard]] measure replays(handler handle);

}  // namespace idem::bench
