#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/commands.hpp"

namespace idem::cli {

enum class command { relay, status, audit, list_events, retry_events, discard_events };

struct relay_arguments {
  std::optional<std::string> config_file;
  std::optional<std::string> to;
  std::vector<std::string> topics;
  std::optional<std::string> handler;
  std::vector<std::string> route_settings;  // NAME=VALUE
  std::vector<std::string> origins;         // NAME=URL
  std::optional<std::string> metrics;
  std::optional<std::string> drain_timeout;
  bool check = false;
};

struct arguments {
  command chosen = command::status;
  std::optional<std::string> database;
  bool json = false;
  relay_arguments relay;
  std::string max_age = "5min";
  event_filter events;
  std::vector<std::string> ids;
  bool force = false;
};

/// Nothing if it has printed the help or the version instead. Throws usage_error.
std::optional<arguments> parse_arguments(int argc, const char *const *argv);

}  // namespace idem::cli
