// A private Redis on loopback, as a rival.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/process.hpp"

struct redisContext;

namespace idem::bench {

class redis_server {
 public:
  /// It keeps nothing on disk unless told to: {"--appendonly", "yes", "--appendfsync", "always"}.
  explicit redis_server(const test::command &options = {});

  [[nodiscard]] int port() const { return port_; }

 private:
  int port_;
  test::process process_;
};

class redis_connection {
 public:
  explicit redis_connection(const redis_server &server);

  /// A string, status or integer reply as text; nullopt for nil. Throws on an error.
  std::optional<std::string> call(std::initializer_list<std::string_view> words);

 private:
  std::unique_ptr<redisContext, void (*)(redisContext *)> context_;
};

}  // namespace idem::bench
