// What run_steps keeps in a claim's checkpoint. The server makes and reads the JSON:
//   {"run_steps": 1, "seed": hex, "input": bytes, "steps": {name: bytes}}
// Bytes are in bytea's escape format.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "idem/requests.hpp"

namespace idem::detail {

struct progress {
  std::string json;
  /// A digest of the scope, key and request.
  std::string seed;
  std::string input;
  std::map<std::string, std::string> results;
  /// A checkpoint has been committed.
  bool is_stored;
};

struct held_claim {
  std::string scope;
  std::string key;
  int attempt;
  duration lease;
  /// From before the lease began.
  std::chrono::steady_clock::time_point asked_at;
  progress so_far;
};

[[nodiscard]] progress first_progress(pqxx::transaction_base &tx, const request &asked,
                                      const std::string &input);

/// Empty unless `state` is a checkpoint of run_steps.
[[nodiscard]] std::optional<progress> read_progress(pqxx::transaction_base &tx,
                                                    const std::optional<std::string> &state);

/// Stores the claim's progress with one more finished step, and returns that JSON. Outside the
/// transaction that the step began in, it stores nothing and throws pqxx::usage_error.
[[nodiscard]] std::string checkpoint_result(pqxx::transaction_base &tx, const held_claim &claim,
                                            const std::string &step, const std::string &result);

/// A stored format: requests in flight during an upgrade must keep their keys.
[[nodiscard]] std::string step_key(const progress &so_far, const std::string &step);

}  // namespace idem::detail
