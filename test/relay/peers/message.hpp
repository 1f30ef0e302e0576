#pragma once

#include <map>
#include <optional>
#include <string>

namespace idem::test {

/// An event as it reached the far side.
struct message {
  std::string id;
  std::string topic;
  std::optional<std::string> key;
  std::string payload;
  std::map<std::string, std::string> headers;
};

}  // namespace idem::test
