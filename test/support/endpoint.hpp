// The one place where connection strings are made.
#pragma once

#include <string>

namespace idem::test {

/// The password, needed on 127.0.0.1 only, comes from PGPASSWORD.
struct endpoint {
  /// A socket directory, or 127.0.0.1.
  std::string host;
  int port = 0;
  std::string database;
  std::string user;

  [[nodiscard]] endpoint as(const std::string &role) const { return {host, port, database, role}; }
  [[nodiscard]] endpoint on_tcp() const { return via(port); }
  /// Through whatever listens on a loopback port: a proxy, a pooler or a standby.
  [[nodiscard]] endpoint via(int other) const { return {"127.0.0.1", other, database, user}; }

  [[nodiscard]] std::string conninfo() const {
    return "host='" + host + "' port=" + std::to_string(port) + " dbname=" + database +
           " user=" + user;
  }
  [[nodiscard]] std::string url() const {
    return "postgresql://" + user + "@127.0.0.1:" + std::to_string(port) + '/' + database;
  }
};

}  // namespace idem::test
