#pragma once

#include <string>
#include <vector>

#include "sinks/sink.hpp"

namespace idem::cli {

struct header {
  std::string name;
  std::string value;
};

/// The event's own headers, a value that is not a string as its JSON. Names that start with
/// `idem-` are the relay's, and are left out, as is Content-Type.
struct event_headers {
  explicit event_headers(const event &source);

  /// The event's Content-Type header, or else what its payload is: JSON, other text or bytes.
  [[nodiscard]] std::string content_type(const event &source) const;

  std::vector<header> own;
  std::optional<std::string> declared_type;
};

}  // namespace idem::cli
