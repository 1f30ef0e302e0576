#pragma once

// The commands for people on call. Each prints to standard output and throws database_error.

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "database.hpp"
#include "errors.hpp"

namespace idem::cli {

struct event_filter {
  bool dead = false;
  bool stuck = false;
  std::optional<std::string> topic{};  // a glob
  std::optional<std::string> key{};
  std::size_t limit = 50;
};

exit_code show_status(database &db, std::chrono::milliseconds max_age, bool json);
exit_code show_audit(database &db, bool json);

exit_code list_events(database &db, const event_filter &filter, bool json);
exit_code retry_events(database &db, const std::vector<std::string> &ids,
                       const std::optional<std::string> &topic, bool force, bool json);
exit_code discard_events(database &db, const std::vector<std::string> &ids, bool json);

/// Prints a table of the events, with the commands that free the dead ones. Returns how many.
int print_events(database &db, const event_filter &filter);
/// The events as a JSON array.
std::string events_as_json(database &db, const event_filter &filter);

}  // namespace idem::cli
