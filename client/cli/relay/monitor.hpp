#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <thread>

#include "relay/chores.hpp"
#include "relay/route.hpp"

namespace httplib {
class Server;
}

namespace idem::cli {

/// Serves /metrics and /healthz.
class monitor {
 public:
  /// Takes the address, or throws usage_error.
  monitor(const listen_address &address, const std::string &database);
  ~monitor();

  void serve(const std::list<route> &routes, const chore_figures &chores);

 private:
  std::string metrics(const std::list<route> &routes, const chore_figures &chores);

  std::mutex database_mutex_;
  database database_;
  std::unique_ptr<httplib::Server> server_;
  std::jthread listener_;
};

}  // namespace idem::cli
