#include <fmt/core.h>

#include <cstdio>
#include <cstdlib>

#include "arguments.hpp"
#include "relay/relay.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

void set_pairs(settings &into, const std::vector<std::string> &pairs, const std::string &prefix,
               const std::string &flag) {
  for (const auto &pair : pairs) {
    const auto equals = pair.find('=');
    if (equals == std::string::npos || !is_topic(pair.substr(0, equals), "")) {
      throw usage_error{flag + ": write it as NAME=VALUE"};
    }
    into.set(prefix + pair.substr(0, equals), {pair.substr(equals + 1)}, flag);
  }
}

void set_if_given(settings &into, const std::string &name,
                  const std::optional<std::string> &value) {
  if (value) {
    into.set(name, {*value}, "command line");
  }
}

settings route_from_flags(const relay_arguments &given) {
  settings route{"command line"};
  set_if_given(route, "to", given.to);
  set_if_given(route, "handler", given.handler);
  if (!given.topics.empty()) {
    route.set("topics", given.topics, "command line");
  }
  if (lower_case(given.to.value_or("")).starts_with("http") &&
      std::getenv("IDEM_WEBHOOK_SECRET") != nullptr) {
    route.set("secret", {"${IDEM_WEBHOOK_SECRET}"}, "IDEM_WEBHOOK_SECRET");
  }
  set_pairs(route, given.route_settings, "", "--set");
  return route;
}

exit_code start_relay(const arguments &all) {
  const auto &given = all.relay;
  if (!given.config_file && !given.to && given.origins.empty()) {
    throw usage_error{"say where events go, with --to URL or --config FILE; see --help"};
  }
  auto written = given.config_file ? read_config_file(*given.config_file)
                                   : relay_settings{settings{"command line"}, {}};
  if (given.to) {
    written.routes.push_back(route_from_flags(given));
  }
  set_if_given(written.general, "database", all.database);
  set_if_given(written.general, "metrics", given.metrics);
  set_if_given(written.general, "drain_timeout", given.drain_timeout);
  set_pairs(written.general, given.origins, "origins.", "--origin");

  const auto config = check_config(std::move(written));
  if (!given.check) {
    run_relay(config);
  }
  for (const auto &line : describe(config)) {
    fmt::print("{}\n", printable(line));
  }
  return exit_ok;
}

exit_code run_command(const arguments &given) {
  if (given.chosen == command::relay) {
    return start_relay(given);
  }
  const auto target = given.database.value_or("");
  describe_database(target);  // libpq's own complaint could show the password
  database db{target};
  switch (given.chosen) {
    case command::audit:
      return show_audit(db, given.json);
    case command::list_events:
      return list_events(db, given.events, given.json);
    case command::retry_events:
      return retry_events(db, given.ids, given.events.topic, given.force, given.json);
    case command::discard_events:
      return discard_events(db, given.ids, given.json);
    default:
      return show_status(db, parse_duration(given.max_age), given.json);
  }
}

exit_code complain(std::string_view message, exit_code status) {
  fmt::print(stderr, "idem: {}\n", printable(message));
  return status;
}

}  // namespace
}  // namespace idem::cli

int main(int argc, char **argv) {
  using namespace idem::cli;
  try {
    const auto given = parse_arguments(argc, argv);
    const auto status = given ? run_command(*given) : exit_ok;
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      return complain("cannot write to standard output", exit_attention);
    }
    return status;
  } catch (const usage_error &error) {
    return complain(error.what(), exit_usage);
  } catch (const database_error &error) {
    // Class 22 is a value that the server cannot take, such as a malformed id.
    return complain(error.with_hint(),
                    error.sqlstate.starts_with("22") ? exit_usage : exit_database);
  } catch (const std::exception &error) {
    return complain(error.what(), exit_attention);
  }
}
