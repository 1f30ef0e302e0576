#pragma once

#include <gmock/gmock.h>

#include "relay/peers/message.hpp"
#include "relay/peers/relay_process.hpp"

namespace idem::test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

constexpr auto webhook_secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

struct outgoing {
  std::string payload;
  std::optional<std::string> key{};
  std::string topic = "orders";
  std::optional<std::string> headers{};
};

struct finished_command {
  int status;
  std::string output;
  std::string errors;
};

[[nodiscard]] finished_command run_idem(const command &arguments);
[[nodiscard]] lines payloads_of(const std::vector<message> &messages);
/// Of messages whose payloads count from 0 within each key: how many are first deliveries. Fails
/// the test if one of those is out of order.
std::int64_t count_first_deliveries(const std::vector<message> &messages);

/// A database with events, and a role that has the relay level and no other.
class with_outbox : public testing::Test {
 protected:
  std::string emit(const outgoing &event);
  /// Events `from` to `until - 1` of a series that takes `keys` keys in turn.
  void emit_series(std::int64_t from, std::int64_t until, int keys);

  [[nodiscard]] endpoint as_relay() const { return db.at().as(relay_role); }
  void wait_for_backlog(int count);
  /// Returns the error.
  std::string wait_for_failure(const std::string &id);
  [[nodiscard]] std::string status_of(const std::string &id);

  database db;
  std::string relay_role = db.make_role("relay");
};

}  // namespace idem::test
