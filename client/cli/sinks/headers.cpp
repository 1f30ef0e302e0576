#include "sinks/headers.hpp"

#include <nlohmann/json.hpp>

#include "text.hpp"

namespace idem::cli {

event_headers::event_headers(const event &source) {
  if (!source.headers) {
    return;
  }
  const auto object = nlohmann::json::parse(*source.headers);
  for (const auto &member : object.items()) {
    auto value = member.value().is_string() ? member.value().get<std::string>()  //
                                            : member.value().dump();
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
  return nlohmann::json::accept(source.payload) ? "application/json" : "text/plain; charset=utf-8";
}

}  // namespace idem::cli
