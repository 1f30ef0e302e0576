// A real RabbitMQ, on loopback.
#pragma once

#include "relay/peers/message.hpp"
#include "sinks/amqp_connection.hpp"
#include "support/support.hpp"

namespace idem::test {

class rabbitmq {
 public:
  /// Started on first use, and stopped when the program ends.
  static rabbitmq &shared();
  rabbitmq(const rabbitmq &) = delete;
  rabbitmq &operator=(const rabbitmq &) = delete;
  ~rabbitmq();

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] int tls_port() const { return tls_port_; }
  [[nodiscard]] cli::amqp_connection connect() const;
  void set_memory_alarm(bool on) const;

  static constexpr auto password = "rabbit-password";
  /// Of this broker, or of a proxy in front of it.
  [[nodiscard]] static std::string url(int port);

 private:
  rabbitmq();

  std::filesystem::path directory_;
  int port_ = free_port();
  int tls_port_ = free_port();
  process server_;
};

/// A durable queue with a topic exchange of the same name. Nothing is bound at first.
class rabbit_queue {
 public:
  rabbit_queue();
  rabbit_queue(const rabbit_queue &) = delete;
  rabbit_queue &operator=(const rabbit_queue &) = delete;
  ~rabbit_queue();

  [[nodiscard]] const std::string &name() const { return name_; }
  void bind(const std::string &pattern);
  /// All that it has had. The headers include `content-type` and `delivery-mode`.
  const std::vector<message> &received();

 private:
  std::string name_ = unique_name("queue");
  cli::amqp_connection connection_ = rabbitmq::shared().connect();
  std::vector<message> received_;
};

}  // namespace idem::test
