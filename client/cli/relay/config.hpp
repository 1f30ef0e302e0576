#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "settings.hpp"
#include "sinks/sink.hpp"

namespace idem::cli {

struct route_config {
  std::string name;
  std::vector<std::string> topics;  // globs
  std::vector<std::string> taken;   // the globs of earlier routes, which come first
  destination to;
  std::size_t batch_size;
  std::chrono::milliseconds lease;
  std::chrono::milliseconds timeout;

  [[nodiscard]] bool matches(const std::string &topic) const;
};

struct listen_address {
  std::string host;
  int port;
};

struct relay_config {
  std::string database;
  std::vector<route_config> routes;
  std::map<std::string, std::string> origins;  // name, connection string
  std::optional<listen_address> metrics;
  std::chrono::milliseconds drain_timeout{};
};

/// What the user wrote, not yet checked.
struct relay_settings {
  settings general;
  std::vector<settings> routes;
};

// Both throw usage_error, with the place and the cause. Neither connects to anything.
relay_settings read_config_file(const std::string &path);
relay_config check_config(relay_settings written);

}  // namespace idem::cli
