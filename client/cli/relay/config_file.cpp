#include <fmt/core.h>
#include <toml++/toml.h>

#include <filesystem>

#include "errors.hpp"
#include "relay/config.hpp"

namespace idem::cli {
namespace {

std::string place_of(const std::string &path, const toml::source_region &source) {
  return source.begin.line == 0 ? path : fmt::format("{}:{}", path, source.begin.line);
}

std::string scalar_text(const toml::node &value, const std::string &name,
                        const std::string &where) {
  if (const auto *text = value.as_string()) {
    return text->get();
  }
  if (const auto *number = value.as_integer()) {
    return std::to_string(number->get());
  }
  if (const auto *flag = value.as_boolean()) {
    return flag->get() ? "true" : "false";
  }
  throw usage_error{fmt::format("{}: {}: {}", where, name,
                                value.is_table()
                                    ? "unknown section; a route starts with [[route]]"
                                    : "expected a string in quotes or a whole number")};
}

/// Nested tables become dotted names, so that `linger.ms = 5` needs no quotes around its name.
void add_settings(settings &into, const toml::table &table, const std::string &prefix,
                  const std::string &path) {
  for (const auto &[key, value] : table) {
    const auto name = prefix + std::string{key.str()};
    const auto where = place_of(path, key.source());
    if (const auto *inner = value.as_table()) {
      add_settings(into, *inner, name + '.', path);
    } else if (const auto *list = value.as_array()) {
      std::vector<std::string> values;
      for (const auto &element : *list) {
        values.push_back(scalar_text(element, name, where));
      }
      into.set(name, std::move(values), where);
    } else {
      into.set(name, {scalar_text(value, name, where)}, where);
    }
  }
}

toml::table parse_toml(const std::string &path) {
  std::error_code trouble;
  if (!std::filesystem::is_regular_file(path, trouble)) {
    throw usage_error{fmt::format("{}: {}", path, trouble ? trouble.message() : "not a file")};
  }
  try {
    return toml::parse_file(path);
  } catch (const toml::parse_error &error) {
    throw usage_error{fmt::format("{}: {} (expected TOML in UTF-8, with text in straight quotes)",
                                  place_of(path, error.source()), error.description())};
  }
}

}  // namespace

relay_settings read_config_file(const std::string &path) {
  auto file = parse_toml(path);
  relay_settings written{.general = settings{path}, .routes = {}};
  if (const auto *routes = file.get("route")) {
    if (!routes->is_array_of_tables()) {
      throw usage_error{place_of(path, routes->source()) +
                        ": route: each route starts with [[route]], in double brackets"};
    }
    for (const auto &route : *routes->as_array()) {
      add_settings(written.routes.emplace_back(place_of(path, route.source())), *route.as_table(),
                   "", path);
    }
    file.erase("route");
  }
  add_settings(written.general, file, "", path);
  return written;
}

}  // namespace idem::cli
