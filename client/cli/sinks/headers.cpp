#include "sinks/headers.hpp"

#include <nlohmann/json.hpp>

#include "text.hpp"

namespace idem::cli {
namespace {

/// Reads only the start of a large text: the parser can take three times its size in memory.
bool is_json(std::string_view text) {
  constexpr std::size_t most_read = 64 << 10;
  if (text.size() <= most_read) {
    return nlohmann::json::accept(text);
  }
  try {
    return !nlohmann::json::parse(text.substr(0, most_read)).is_discarded();
  } catch (const nlohmann::json::parse_error &error) {
    return error.byte > most_read;
  } catch (const nlohmann::json::out_of_range &) {
    return true;  // a number too large for a double
  }
}

}  // namespace

event_headers::event_headers(const event &source) {
  if (!source.header_texts) {
    return;
  }
  const auto object = nlohmann::json::parse(*source.header_texts);
  for (const auto &member : object.items()) {
    auto value = member.value().is_null() ? "null" : member.value().get<std::string>();
    const auto name = lower_case(member.key());
    if (name == "content-type") {
      declared_type = std::move(value);
    } else if (!name.starts_with("idem-") && !name.empty()) {
      own.push_back({member.key(), std::move(value)});
    }
  }
}

std::string event_headers::content_type(const event &source) const {
  if (declared_type) {
    return *declared_type;
  }
  if (source.binary) {
    return "application/octet-stream";
  }
  return is_json(source.payload) ? "application/json" : "text/plain; charset=utf-8";
}

}  // namespace idem::cli
