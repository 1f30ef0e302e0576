// A private PgBouncer in transaction mode.
#pragma once

#include "support/cluster.hpp"
#include "support/process.hpp"

namespace idem::test {

/// Serves every database and role of a cluster: connect to `db.direct().via(pooler.port())`.
/// It hands out its backends in rotation, so that what depends on one of them fails soon.
class pgbouncer {
 public:
  explicit pgbouncer(const cluster &server, int backends = 20);

  [[nodiscard]] int port() const { return port_; }

 private:
  int port_;
  process process_;
};

}  // namespace idem::test
