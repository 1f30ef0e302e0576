#pragma once

#include <optional>
#include <string>

#include "settings.hpp"

namespace idem::cli {

/// The parts of a sink's URL, with percent escapes decoded.
struct url {
  /// Throws usage_error for the route's `to`, without repeating the URL.
  url(const std::string &address, const settings &route);

  /// Without the user, path and query, any of which may be a secret.
  [[nodiscard]] std::string origin() const;
  [[nodiscard]] std::string host_and_port() const;

  std::string scheme;
  std::optional<std::string> user;
  std::optional<std::string> password;
  std::string host;
  std::optional<std::string> port;
  std::string path;  // without its first slash
  bool has_query = false;
};

}  // namespace idem::cli
