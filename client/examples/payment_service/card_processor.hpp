// A stand-in for a card processor. Like a real one, it charges once for each Idempotency-Key, and
// again for each new one. It declines the card "stolen".
#pragma once

#include <httplib.h>

#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "loopback_server.hpp"

namespace shop {

class card_processor {
 public:
  /// `before_answer` is called when a card has been charged, and can change the answer.
  explicit card_processor(int port = 0, std::function<void(httplib::Response &)> before_answer = {})
      : before_answer_{std::move(before_answer)}, server_{port, [this](httplib::Server &server) {
                                                            add_route(server);
                                                          }} {}

  [[nodiscard]] int port() const { return server_.port(); }
  void wait() { server_.wait(); }

  [[nodiscard]] std::size_t charges() const {
    const std::lock_guard guard{mutex_};
    return charge_by_key_.size();
  }

 private:
  void add_route(httplib::Server &server) {
    server.Post("/charges", [this](const httplib::Request &request, httplib::Response &response) {
      if (request.get_param_value("card") == "stolen") {
        response.status = 402;
        return;
      }
      response.set_content(charge(request.get_header_value("Idempotency-Key")), "text/plain");
      if (before_answer_) {
        before_answer_(response);
      }
    });
  }

  std::string charge(const std::string &key) {
    const std::lock_guard guard{mutex_};
    return charge_by_key_.emplace(key, "ch_" + std::to_string(charge_by_key_.size() + 1))
        .first->second;
  }

  const std::function<void(httplib::Response &)> before_answer_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> charge_by_key_;
  loopback_server server_;
};

}  // namespace shop
