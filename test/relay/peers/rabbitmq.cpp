#include "relay/peers/rabbitmq.hpp"

#include <span>

#include "relay/peers/relay_process.hpp"

namespace idem::test {
namespace {

using cli::amqp_connection;
using cli::from_amqp;
using cli::to_amqp;

constexpr auto rabbitmq_script = IDEM_SOURCE_DIR "/test/relay/peers/rabbitmq";

message message_of(const amqp_basic_get_ok_t &envelope, const amqp_message_t &content) {
  const auto &properties = content.properties;
  message arrived{.id = std::string{from_amqp(properties.message_id)},
                  .topic = std::string{from_amqp(envelope.routing_key)},
                  .key = {},
                  .payload = std::string{from_amqp(content.body)},
                  .headers = {{"content-type", std::string{from_amqp(properties.content_type)}},
                              {"delivery-mode", std::to_string(properties.delivery_mode)}}};
  for (const auto &entry : std::span(properties.headers.entries, properties.headers.num_entries)) {
    arrived.headers.emplace(from_amqp(entry.key), from_amqp(entry.value.value.bytes));
  }
  if (arrived.headers.contains("idem-key")) {
    arrived.key = arrived.headers["idem-key"];
  }
  return arrived;
}

}  // namespace

rabbitmq &rabbitmq::shared() {
  static rabbitmq broker;
  return broker;
}

rabbitmq::rabbitmq()
    : directory_{certificate_directory()},
      server_{command{rabbitmq_script, "run", directory_, std::to_string(port_),
                      std::to_string(tls_port_), password}} {
  try {
    wait_until_listening(server_, port_);
    wait_until_listening(server_, tls_port_);
  } catch (const std::exception &) {
    server_.signal();
    server_.wait();
    throw;
  }
}

rabbitmq::~rabbitmq() {
  server_.signal();  // not the SIGKILL of a process, which the script could not pass on
  server_.wait();
}

std::string rabbitmq::url(int port) {
  return std::string{"amqp://relay:"} + password + "@127.0.0.1:" + std::to_string(port);
}

amqp_connection rabbitmq::connect() const {
  return {cli::url{url(port_), cli::settings{"test"}}, std::nullopt, std::chrono::seconds{60}};
}

void rabbitmq::set_memory_alarm(bool on) const {
  output_of({rabbitmq_script, "memory-limit", directory_, on ? "0.0" : "0.4"});
}

rabbit_queue::rabbit_queue() {
  amqp_exchange_declare(connection_.get(), amqp_connection::channel, to_amqp(name_),
                        to_amqp("topic"), 0, /*durable=*/1, 0, 0, amqp_empty_table);
  amqp_queue_declare(connection_.get(), amqp_connection::channel, to_amqp(name_), 0, /*durable=*/1,
                     0, 0, amqp_empty_table);
  amqp_connection::check(amqp_get_rpc_reply(connection_.get()));
}

rabbit_queue::~rabbit_queue() {
  amqp_queue_delete(connection_.get(), amqp_connection::channel, to_amqp(name_), 0, 0);
}

void rabbit_queue::bind(const std::string &pattern) {
  amqp_queue_bind(connection_.get(), amqp_connection::channel, to_amqp(name_), to_amqp(name_),
                  to_amqp(pattern), amqp_empty_table);
  amqp_connection::check(amqp_get_rpc_reply(connection_.get()));
}

const std::vector<message> &rabbit_queue::received() {
  for (;;) {
    amqp_maybe_release_buffers(connection_.get());
    const auto got =
        amqp_basic_get(connection_.get(), amqp_connection::channel, to_amqp(name_), /*no_ack=*/1);
    amqp_connection::check(got);
    if (got.reply.id == AMQP_BASIC_GET_EMPTY_METHOD) {
      return received_;
    }
    amqp_message_t content{};
    amqp_connection::check(
        amqp_read_message(connection_.get(), amqp_connection::channel, &content, 0));
    received_.push_back(
        message_of(*static_cast<amqp_basic_get_ok_t *>(got.reply.decoded), content));
    amqp_destroy_message(&content);
  }
}

}  // namespace idem::test
