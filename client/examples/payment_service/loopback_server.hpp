// An HTTP server on a thread of its own.
#pragma once

#include <httplib.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <thread>

namespace shop {

inline constexpr const char *loopback = "127.0.0.1";

class loopback_server {
 public:
  /// Port 0 is any that is free.
  loopback_server(int port, const std::function<void(httplib::Server &)> &configure) : port_{port} {
    configure(server_);
    if (port == 0 ? (port_ = server_.bind_to_any_port(loopback)) < 0
                  : !server_.bind_to_port(loopback, port)) {
      throw std::runtime_error{"cannot listen on port " + std::to_string(port)};
    }
    thread_ = std::jthread{[this] { server_.listen_after_bind(); }};
    // Until then, stop() would do nothing.
    while (!server_.is_running()) {
      std::this_thread::yield();
    }
  }
  loopback_server(const loopback_server &) = delete;
  loopback_server &operator=(const loopback_server &) = delete;
  ~loopback_server() { server_.stop(); }

  [[nodiscard]] int port() const { return port_; }
  /// Serves until the process is ended.
  void wait() { thread_.join(); }

 private:
  httplib::Server server_;
  int port_;
  std::jthread thread_;
};

}  // namespace shop
