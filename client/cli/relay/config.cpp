#include "relay/config.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>

#include "database.hpp"
#include "errors.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

using namespace std::chrono_literals;

/// Whether every topic that `narrow` matches is sure to match `wide`.
bool covers(const std::string &wide, const std::string &narrow) {
  return wide == narrow ||
         (wide.find('?') == std::string::npos && fnmatch(wide.c_str(), narrow.c_str(), 0) == 0);
}

std::vector<std::string> read_topics(settings &route, const std::vector<route_config> &earlier) {
  auto topics = route.list("topics");
  if (topics.empty()) {
    topics.emplace_back("*");
  }
  for (const auto &glob : topics) {
    if (glob.empty() || !is_topic(glob, "*?")) {
      route.reject("topics", fmt::format(R"("{}" can match no topic; use letters, digits, ".", )"
                                         R"("_", "-" and the wildcards * and ?, one glob a string)",
                                         glob));
    }
    for (const auto &other : earlier) {
      if (std::any_of(other.topics.begin(), other.topics.end(),
                      [&](const auto &wide) { return covers(wide, glob); })) {
        route.reject("topics",
                     fmt::format(R"(route "{}" already takes all of "{}"; an event goes to the )"
                                 "first route that matches and no other, so put narrow ones first",
                                 other.name, glob));
      }
    }
  }
  return topics;
}

route_config check_route(settings &route, const std::vector<route_config> &earlier) {
  const auto address = route.text("to");
  if (!address) {
    route.reject("to", "missing; give the URL to deliver to");
  }
  route_config checked{};
  checked.name = route.text("name").value_or(std::to_string(earlier.size() + 1));
  if (checked.name.empty()) {
    route.reject("name", "is empty");
  }
  checked.lease = route.duration("lease", 30s);
  if (checked.lease < 100ms) {
    route.reject("lease", "must be 100ms or more, to leave time to renew it");
  }
  checked.timeout = route.duration("timeout", 30s);
  checked.to = plan_destination(*address, route, checked.timeout);
  checked.batch_size = route.count("batch_size", checked.to.batch_size, 10'000);
  // A misspelt `topics` is reported as that, and not as a route that takes everything.
  route.list("topics");
  route.reject_unknown("a route to " + checked.to.description);
  checked.topics = read_topics(route, earlier);
  for (const auto &other : earlier) {
    if (other.name == checked.name) {
      route.reject("name", fmt::format(R"(there is already a route "{}")", other.name));
    }
    checked.taken.insert(checked.taken.end(), other.topics.begin(), other.topics.end());
  }
  return checked;
}

std::optional<listen_address> read_listen_address(settings &general) {
  const auto text = general.text("metrics");
  if (!text) {
    return std::nullopt;
  }
  const auto colon = text->rfind(':');
  const bool has_colon = colon != std::string::npos;
  listen_address address{.host = text->substr(0, has_colon ? colon : 0), .port = 0};
  std::erase_if(address.host, [](char letter) { return letter == '[' || letter == ']'; });
  const char *end = text->data() + text->size();
  if (std::from_chars(text->data() + (has_colon ? colon + 1 : 0), end, address.port).ptr != end ||
      address.port < 1 || address.port > UINT16_MAX || !is_topic(address.host, ":")) {
    general.reject("metrics", fmt::format(R"("{}" is not PORT or HOST:PORT)", *text));
  }
  if (address.host.empty()) {
    address.host = "127.0.0.1";
  }
  return address;
}

void check_connection_string(const settings &general, const std::string &name,
                             const std::string &target) {
  try {
    describe_database(target);
  } catch (const usage_error &error) {
    general.reject(name, error.what());
  }
}

}  // namespace

bool route_config::matches(const std::string &topic) const {
  return std::any_of(topics.begin(), topics.end(), [&](const auto &glob) {
    return fnmatch(glob.c_str(), topic.c_str(), 0) == 0;
  });
}

relay_config check_config(relay_settings written) {
  auto &general = written.general;
  relay_config config{.database = general.text("database").value_or(""),
                      .routes = {},
                      .origins = general.table("origins"),
                      .metrics = read_listen_address(general),
                      .drain_timeout = general.duration("drain_timeout", 20s)};
  general.reject_unknown("the file, before its [[route]] sections,");
  check_connection_string(general, "database", config.database);
  for (const auto &[name, target] : config.origins) {
    if (target.empty()) {  // libpq would connect to the default database, which knows no marks
      general.reject("origins." + name, "is empty; give that database's connection string");
    }
    check_connection_string(general, "origins." + name, target);
  }
  for (auto &route : written.routes) {
    config.routes.push_back(check_route(route, config.routes));
  }
  if (config.routes.empty() && config.origins.empty()) {
    general.reject("route", R"(missing; add a [[route]] section with to = "URL")");
  }
  return config;
}

}  // namespace idem::cli
