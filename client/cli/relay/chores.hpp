#pragma once

// What the relay does beside its routes. Each runs on a thread of its own until asked to stop.

#include <atomic>
#include <stop_token>

#include "relay/config.hpp"

namespace idem::cli {

struct chore_figures {
  std::atomic<std::uint64_t> confirmed;
  std::atomic<std::uint64_t> cancelled;
  std::atomic<std::int64_t> unrouted;
  std::atomic<std::int64_t> without_origin;
};

/// Confirms or cancels the half messages that their service left, by asking the origin database.
void settle_half_messages(const std::stop_token &stop, const relay_config &config,
                          const std::string &origin, chore_figures &figures);

/// Warns of events that no route takes, and of half messages whose origin is not configured.
void report_strays(const std::stop_token &stop, const relay_config &config, chore_figures &figures);

}  // namespace idem::cli
