// What a run records: all that the workload and the checker share.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace idem::test::torture {

/// A reading of one counter that all threads share, so it orders what clients saw.
using tick = std::int64_t;

/// One call of a function in workload.sql, which says what the numbers mean.
struct call {
  std::string_view function{};
  std::int64_t key = 0;
  std::int64_t argument = 0;
  std::int64_t detail = 0;
  std::string outcome{};
  std::int64_t value = 0;
  std::int64_t extra = 0;
  /// Rolled back to a savepoint.
  bool undone = false;
};

/// What a client knows of its transaction.
enum class ending {
  /// It committed, durably.
  acknowledged,
  /// It was prepared, durably, and is committed at some later time.
  prepared,
  rolled_back,
  /// Its COMMIT was unanswered or asynchronous, or gave up waiting for the standby.
  in_doubt,
};

struct transaction {
  tick id = 0;
  tick began = 0;
  tick ended = 0;
  ending end = ending::rolled_back;
  std::vector<call> calls{};
  /// It put its id in the journal. One that only got repeats writes nothing, so that no commit of
  /// its own makes their answers durable.
  bool journaled = false;
  bool synchronous = true;
  bool read_committed = true;
  bool may_deadlock = false;
  std::string sqlstate{};
  std::string error{};
  /// When its connection was last known to work. A fault since then may show only now.
  tick exposed_since = 0;
  std::chrono::seconds took{};
};

struct injected_fault {
  std::string_view kind;
  tick began = 0;
  tick ended = 0;
  /// The SQLSTATEs, or classes, that clients may get from it.
  std::vector<std::string_view> causes{};
};

/// The databases at the end, once every relay has caught up.
struct final_state {
  /// The transactions that committed and were not lost.
  std::unordered_set<tick> journal;
  std::map<std::int64_t, std::int64_t> balances;
  std::map<std::int64_t, std::int64_t> edits_by_document;
  /// The numbers of the events that the consumer handled, in that order.
  std::vector<std::int64_t> deliveries;
};

struct history {
  std::vector<transaction> transactions;
  std::vector<injected_fault> faults;
  final_state state;
  /// The servers' logs, each line led by its SQLSTATE.
  std::string server_log;
  std::vector<std::string> relay_deaths;
  /// What the run gave up waiting for.
  std::vector<std::string> stalls;
};

inline constexpr std::int64_t account_count = 500;
inline constexpr std::int64_t opening_balance = 300;
inline constexpr std::int64_t document_count = 100;
inline constexpr std::int64_t last_step = 3;
inline constexpr std::int64_t brief_ttl_microseconds = 20'000;
/// The stream of an event without a key.
inline constexpr std::int64_t unordered = 0;

enum barrier_op : std::int64_t { forward, undo, confirm };
enum order_state : std::int64_t { paid = 1, shipped, cancelled };

/// As amount_of() in workload.sql.
constexpr std::int64_t amount_of(std::int64_t key) {
  return 1 + key % 97;
}

/// As in consumer.sql. Other events have positive numbers.
constexpr std::int64_t order_event(std::int64_t order, std::int64_t state) {
  return -(4 * order + state);
}

}  // namespace idem::test::torture
