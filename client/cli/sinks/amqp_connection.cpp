#include "sinks/amqp_connection.hpp"

#include <openssl/ssl.h>

#include <array>
#include <stdexcept>

namespace idem::cli {

amqp_connection::amqp_connection(const url &broker, const std::optional<std::string> &ca_file,
                                 std::chrono::milliseconds timeout) {
  const bool with_tls = broker.scheme == "amqps";
  timeval limit{.tv_sec = timeout.count() / 1000,
                .tv_usec = static_cast<suseconds_t>(timeout.count() % 1000 * 1000)};
  amqp_set_handshake_timeout(get(), &limit);
  amqp_set_rpc_timeout(get(), &limit);
  const auto host =
      broker.host.starts_with('[') ? broker.host.substr(1, broker.host.size() - 2) : broker.host;
  const int port = std::stoi(broker.port.value_or(with_tls ? "5671" : "5672"));
  check(amqp_socket_open_noblock(new_socket(with_tls, ca_file), host.c_str(), port, &limit));
  log_in(broker);
  amqp_channel_open(get(), channel);
  check(amqp_get_rpc_reply(get()));
  amqp_confirm_select(get(), channel);
  check(amqp_get_rpc_reply(get()));
}

amqp_socket_t *amqp_connection::new_socket(bool with_tls,
                                           const std::optional<std::string> &ca_file) const {
  amqp_socket_t *socket = with_tls ? amqp_ssl_socket_new(get()) : amqp_tcp_socket_new(get());
  if (socket == nullptr) {
    throw std::bad_alloc{};
  }
  if (with_tls) {
    amqp_ssl_socket_set_verify_peer(socket, 1);
    amqp_ssl_socket_set_verify_hostname(socket, 1);
    if (ca_file) {
      check(amqp_ssl_socket_set_cacert(socket, ca_file->c_str()));
    } else {
      SSL_CTX_set_default_verify_paths(static_cast<SSL_CTX *>(amqp_ssl_socket_get_context(socket)));
    }
  }
  return socket;
}

void amqp_connection::log_in(const url &broker) const {
  constexpr int heartbeat_seconds = 30;
  // Without this the broker stops reading under an alarm and does not say why.
  amqp_table_entry_t told_when_blocked{to_amqp("connection.blocked"),
                                       {.kind = AMQP_FIELD_KIND_BOOLEAN, .value = {.boolean = 1}}};
  std::array entries{amqp_text_entry("connection_name", "idem relay"),
                     amqp_table_entry_t{to_amqp("capabilities"),
                                        {.kind = AMQP_FIELD_KIND_TABLE,
                                         .value = {.table = {1, &told_when_blocked}}}}};
  const amqp_table_t properties{entries.size(), entries.data()};
  check(amqp_login_with_properties(get(), broker.path.empty() ? "/" : broker.path.c_str(), 0,
                                   AMQP_DEFAULT_FRAME_SIZE, heartbeat_seconds, &properties,
                                   AMQP_SASL_METHOD_PLAIN, broker.user.value_or("guest").c_str(),
                                   broker.password.value_or("guest").c_str()));
}

void amqp_connection::close() const {
  timeval limit{.tv_sec = 1, .tv_usec = 0};
  amqp_set_rpc_timeout(get(), &limit);
  amqp_connection_close(get(), AMQP_REPLY_SUCCESS);
}

void amqp_connection::check(int status) {
  if (status != AMQP_STATUS_OK) {
    throw std::runtime_error{std::string{"no connection to RabbitMQ: "} +
                             amqp_error_string2(status)};
  }
}

void amqp_connection::check(const amqp_rpc_reply_t &reply) {
  if (reply.reply_type == AMQP_RESPONSE_SERVER_EXCEPTION) {
    throw std::runtime_error{reason_for(reply.reply)};
  }
  if (reply.reply_type != AMQP_RESPONSE_NORMAL) {
    check(reply.library_error);
  }
}

std::string amqp_connection::reason_for(const amqp_method_t &closing) {
  const auto text = closing.id == AMQP_CHANNEL_CLOSE_METHOD
                        ? static_cast<amqp_channel_close_t *>(closing.decoded)->reply_text
                        : static_cast<amqp_connection_close_t *>(closing.decoded)->reply_text;
  return std::string{"RabbitMQ: "}.append(from_amqp(text));
}

}  // namespace idem::cli
