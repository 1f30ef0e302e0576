#pragma once

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sinks/url.hpp"

namespace idem::cli {

/// A logged-in connection to RabbitMQ with one channel, in confirm mode.
class amqp_connection {
 public:
  static constexpr amqp_channel_t channel = 1;

  /// Throws std::runtime_error, as the other calls do once the connection is of no further use.
  amqp_connection(const url &broker, const std::optional<std::string> &ca_file,
                  std::chrono::milliseconds timeout);

  [[nodiscard]] amqp_connection_state_t get() const { return state_.get(); }
  void close() const;

  static void check(int status);
  static void check(const amqp_rpc_reply_t &reply);
  /// The broker's reason, from a method that closes the channel or the connection.
  static std::string reason_for(const amqp_method_t &closing);

 private:
  [[nodiscard]] amqp_socket_t *new_socket(bool with_tls,
                                          const std::optional<std::string> &ca_file) const;
  void log_in(const url &broker) const;

  std::unique_ptr<amqp_connection_state_t_, decltype(&amqp_destroy_connection)> state_{
      amqp_new_connection(), amqp_destroy_connection};
};

inline amqp_bytes_t to_amqp(std::string_view text) {
  return {.len = text.size(), .bytes = const_cast<char *>(text.data())};
}

inline std::string_view from_amqp(amqp_bytes_t bytes) {
  return {static_cast<const char *>(bytes.bytes), bytes.len};
}

inline amqp_table_entry_t amqp_text_entry(std::string_view name, std::string_view value) {
  return {to_amqp(name), {.kind = AMQP_FIELD_KIND_UTF8, .value = {.bytes = to_amqp(value)}}};
}

}  // namespace idem::cli
