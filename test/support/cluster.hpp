// PostgreSQL clusters, through test/scripts/cluster.
#pragma once

#include <string>
#include <vector>

#include "support/endpoint.hpp"

namespace idem::test {

class cluster {
 public:
  /// Each is "name=value".
  using settings = std::vector<std::string>;

  /// The one that all suites share, at the same time. Never stop it or change its settings.
  static const cluster &shared();

  /// A new cluster, to crash or to set up differently. It is removed when this is destroyed.
  explicit cluster(const settings &overrides = {});
  /// A streaming standby, whose application_name is its name().
  [[nodiscard]] cluster make_standby(const settings &overrides = {}) const;
  cluster(const cluster &) = delete;
  cluster &operator=(const cluster &) = delete;
  ~cluster();

  [[nodiscard]] const std::string &name() const { return name_; }
  [[nodiscard]] int port() const { return port_; }
  /// As the superuser, on the Unix socket.
  [[nodiscard]] endpoint at(const std::string &database = "postgres") const;
  [[nodiscard]] std::string log() const;

  /// Stops with no checkpoint, losing WAL that is not yet written out.
  void crash();
  void stop();
  /// Returns when it accepts connections. Sessions from before need reconnect().
  void start();
  void promote();

 private:
  cluster(std::string name, int port) : name_{std::move(name)}, port_{port} {}

  void control(const std::vector<std::string> &arguments) const;

  std::string name_;
  int port_;
};

}  // namespace idem::test
