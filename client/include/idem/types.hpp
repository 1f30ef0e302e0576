// Types that every part of the client uses.
#pragma once

#include <chrono>
#include <optional>
#include <pqxx/pqxx>
#include <type_traits>
#include <utility>

namespace idem {

/// pqxx::connection, or its base class on libpqxx 6.4.
using connection =
    std::remove_reference_t<decltype(std::declval<pqxx::transaction_base &>().conn())>;

/// The server's resolution. Seconds, hours and days convert to it.
using duration = std::chrono::microseconds;

/// The ttl that never ends.
inline constexpr duration forever = std::chrono::days{366'000};

enum class isolation { server_default, read_committed, repeatable_read, serializable };

/// How one call runs its transaction. What is left unset comes from the client's options.
struct transaction_options {
  std::optional<idem::isolation> isolation{};
  /// How long to keep retrying, from the first failure. Zero means a single attempt.
  std::optional<duration> retry_deadline{};
  /// For client::transact: committing the work twice does no harm, so it may be run again when the
  /// reply to its COMMIT is lost.
  bool idempotent = false;
};

inline constexpr duration default_retry_deadline = std::chrono::seconds{30};

}  // namespace idem
