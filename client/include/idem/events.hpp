// The outbox: emitting events, consuming them once, and fetching them for a relay of your own.
// Each call is one statement in the caller's transaction, and a failure is a pqxx::sql_error.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "idem/client.hpp"
#include "idem/requests.hpp"
#include "idem/types.hpp"

namespace idem {

struct emit_options {
  /// Events of one topic and key are delivered in order.
  std::optional<std::string> key{};
  /// A JSON object.
  std::optional<std::string> headers{};
  /// Only without a key.
  duration delay{};
  /// Lets a consumer ask resolve_event whether the transaction committed.
  bool checkable = false;
  /// The payload is any bytes, not text.
  bool binary = false;
};

/// Adds an event that exists exactly if the transaction commits, and returns its id.
std::string emit(pqxx::transaction_base &tx, std::string_view topic, std::string_view payload,
                 const emit_options &options = {});

/// Calls `handle(tx, message)`, in order, for each message that `consumer` has not seen within
/// `ttl`, and returns how many that were. `id_of` gives a message's id, as a string.
template <class Messages, class IdOf, class Handle>
std::size_t consume(pqxx::transaction_base &tx, std::string_view consumer, const Messages &messages,
                    IdOf id_of, Handle &&handle, duration ttl = default_ttl) {
  std::vector<std::string> ids;
  ids.reserve(std::size(messages));
  for (const auto &message : messages) {
    ids.emplace_back(std::invoke(id_of, message));
  }
  const std::vector<std::string> fresh = once_each(tx, consumer, ids, ttl);
  std::set<std::string_view> unhandled{fresh.begin(), fresh.end()};
  auto id = ids.begin();
  for (const auto &message : messages) {
    if (unhandled.erase(*id++) > 0) {
      handle(tx, message);
    }
  }
  return fresh.size();
}

/// The same in a transaction of its own, retried as client::transact does, also when the reply to
/// its COMMIT is lost. Acknowledge the messages to their broker once it has returned.
template <class Messages, class IdOf, class Handle>
std::size_t consume(client &db, std::string_view consumer, const Messages &messages, IdOf id_of,
                    Handle &&handle, duration ttl = default_ttl) {
  return db.transact(
      [&](pqxx::transaction_base &tx) {
        return consume(tx, consumer, messages, id_of, handle, ttl);
      },
      {.idempotent = true});
}

enum class event_outcome { committed, rolled_back };

/// Waits for the event's transaction if that is still open. The answer is final once `tx` commits.
[[nodiscard]] event_outcome resolve_event(pqxx::transaction_base &tx, std::string_view id);

struct prepare_options {
  std::optional<std::string> key{};
  std::optional<std::string> headers{};
  /// When a relay starts to ask the origin.
  duration check_after = std::chrono::seconds{10};
  bool binary = false;
};

/// Adds a half message, in the outbox's database, and returns its id.
[[nodiscard]] std::string prepare_event(pqxx::transaction_base &tx, std::string_view topic,
                                        std::string_view payload, std::string_view origin,
                                        const prepare_options &options = {});

/// Ties a half message to the business transaction. Throws already_decided if it is too late.
void mark_event(pqxx::transaction_base &tx, std::string_view id);

/// Each can be repeated, and throws already_decided after the other.
void confirm_event(pqxx::transaction_base &tx, std::string_view id);
void cancel_event(pqxx::transaction_base &tx, std::string_view id);

/// For a relay of your own. These need the relay level.
namespace outbox {

struct event {
  std::string id{};
  std::string topic{};
  std::optional<std::string> key{};
  std::string payload{};
  bool binary = false;
  std::optional<std::string> headers{};
  int attempt = 0;
  std::int64_t receipt = 0;
};

struct fetch_options {
  /// Globs with * and ?. One that starts with ! excludes.
  std::vector<std::string> topics{"*"};
  int max_events = 100;
  duration lease = std::chrono::seconds{30};
  /// How long to wait when nothing is deliverable.
  duration wait{};
  std::int64_t max_bytes = std::int64_t{16} << 20;
};

/// Leases deliverable events. Deliver those of one key in the order given.
[[nodiscard]] std::vector<event> fetch(pqxx::transaction_base &tx,
                                       const fetch_options &options = {});

// These return how many receipts were still good.
int ack(pqxx::transaction_base &tx, const std::vector<std::int64_t> &receipts);
int release(pqxx::transaction_base &tx, const std::vector<std::int64_t> &receipts);
[[nodiscard]] int renew(pqxx::transaction_base &tx, const std::vector<std::int64_t> &receipts,
                        duration lease);

enum class failure { rejected, unreachable, permanent };

/// Reports a failed delivery, and gives back the later events of its key. False for an old receipt.
bool nack(pqxx::transaction_base &tx, std::int64_t receipt, std::string_view error,
          failure kind = failure::rejected, std::optional<duration> retry_after = {});

}  // namespace outbox
}  // namespace idem
