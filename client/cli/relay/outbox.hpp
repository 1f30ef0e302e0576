#pragma once

#include <vector>

#include "database.hpp"
#include "relay/config.hpp"

namespace idem::cli {

struct failed_delivery {
  std::int64_t receipt;
  verdict result;
};

/// What has become of some fetched events, for the database to record.
struct settlement {
  std::vector<std::int64_t> delivered;
  std::vector<failed_delivery> failed;
  std::vector<std::int64_t> unsent;

  [[nodiscard]] std::size_t size() const {
    return delivered.size() + failed.size() + unsent.size();
  }
  void take_from(settlement &other);
};

/// One route's calls to the outbox, on a connection of their own. Each throws database_error.
class outbox {
 public:
  outbox(const std::string &target, const route_config &route);

  /// Waits up to a second if there is nothing to deliver.
  rows fetch(std::size_t max_events);
  /// Empties each part of `results` once it is recorded, so that a failed call can be repeated.
  void settle(settlement &results);
  void renew(std::span<const std::int64_t> receipts);

 private:
  void nack(const std::vector<failed_delivery> &failed);

  database database_;
  sql_array topics_;
  std::string lease_;
};

}  // namespace idem::cli
