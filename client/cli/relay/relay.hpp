#pragma once

#include "relay/config.hpp"

namespace idem::cli {

/// One line for each route and origin, with no secret in it.
std::vector<std::string> describe(const relay_config &config);

/// Relays until SIGTERM or SIGINT, drains, and ends the process. Throws if it cannot start.
[[noreturn]] void run_relay(const relay_config &config);

}  // namespace idem::cli
