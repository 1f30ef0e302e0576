// HTTP on loopback.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "relay/peers/message.hpp"

namespace httplib {
class Server;
}

namespace idem::test {

struct http_reply {
  int status = 204;
  std::map<std::string, std::string> headers{};
  std::string body{};
};

/// Takes a POST on any path. The names of a message's headers are in lower case.
class webhook {
 public:
  using handler = std::function<http_reply(const message &)>;
  enum class security { plain, tls };

  /// `answer` is called from many threads. TLS uses certificate_directory().
  explicit webhook(handler answer = {}, security mode = security::plain);
  webhook(const webhook &) = delete;
  webhook &operator=(const webhook &) = delete;
  ~webhook();

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port_); }
  /// The requests that were answered with a 2xx, in order.
  [[nodiscard]] std::vector<message> accepted() const;

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_ = 0;
  mutable std::mutex mutex_;
  std::vector<message> accepted_;
  std::jthread listener_;
};

/// The status is 0 if nothing answers.
[[nodiscard]] http_reply http_get(int port, const std::string &path);

}  // namespace idem::test
