#include "relay/peers/kafka_mock.hpp"

#include <array>
#include <stdexcept>

namespace idem::test {
namespace {

message message_of(const rd_kafka_message_t &record) {
  const auto text = [](const void *bytes, std::size_t size) {
    return std::string{std::string_view{static_cast<const char *>(bytes), size}};
  };
  message arrived{
      .id = {},
      .topic = rd_kafka_topic_name(record.rkt),
      .key = record.key != nullptr ? std::optional{text(record.key, record.key_len)} : std::nullopt,
      .payload = text(record.payload, record.len),
      .headers = {{"partition", std::to_string(record.partition)}}};
  rd_kafka_headers_t *headers = nullptr;
  rd_kafka_message_headers(&record, &headers);
  for (std::size_t i = 0; headers != nullptr && i < rd_kafka_header_cnt(headers); ++i) {
    const char *name = nullptr;
    const void *value = nullptr;
    std::size_t size = 0;
    rd_kafka_header_get_all(headers, i, &name, &value, &size);
    arrived.headers[name] = text(value, size);
  }
  arrived.id = arrived.headers["idem-id"];
  return arrived;
}

}  // namespace

kafka_handle make_kafka_handle(rd_kafka_type_t type,
                               const std::map<std::string, std::string> &properties, int events) {
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  rd_kafka_conf_set_log_cb(conf, nullptr);
  rd_kafka_conf_set_events(conf, events);
  std::array<char, 512> error{};
  for (const auto &[name, value] : properties) {
    if (rd_kafka_conf_set(conf, name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      throw std::runtime_error{error.data()};
    }
  }
  kafka_handle handle{rd_kafka_new(type, conf, error.data(), error.size()), rd_kafka_destroy};
  if (!handle) {
    throw std::runtime_error{error.data()};
  }
  return handle;
}

kafka_mock::kafka_mock(std::string topic)
    : topic_{std::move(topic)},
      cluster_{rd_kafka_mock_cluster_new(owner_.get(), broker_count),
               rd_kafka_mock_cluster_destroy} {
  rd_kafka_mock_topic_create(cluster_.get(), topic_.c_str(), partitions, broker_count);
}

std::string kafka_mock::brokers() const {
  return rd_kafka_mock_cluster_bootstraps(cluster_.get());
}

void kafka_mock::set_down(bool down) {
  for (int broker = 1; broker <= broker_count; ++broker) {
    (down ? rd_kafka_mock_broker_set_down : rd_kafka_mock_broker_set_up)(cluster_.get(), broker);
  }
}

void kafka_mock::fail_next_produce(rd_kafka_resp_err_t error) {
  constexpr std::int16_t produce_request = 0;
  rd_kafka_mock_push_request_errors_array(cluster_.get(), produce_request, 1, &error);
}

std::vector<message> kafka_mock::received() {
  const auto consumer = make_kafka_handle(RD_KAFKA_CONSUMER, {{"bootstrap.servers", brokers()},
                                                              {"enable.partition.eof", "true"},
                                                              {"fetch.wait.max.ms", "1"}});
  const std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> topic{
      rd_kafka_topic_new(consumer.get(), topic_.c_str(), nullptr), rd_kafka_topic_destroy};
  for (int partition = 0; partition < partitions; ++partition) {
    rd_kafka_consume_start(topic.get(), partition, 0);
  }
  std::vector<message> all;
  for (int partition = 0; partition < partitions; ++partition) {
    for (bool more = true; more;) {
      const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> record{
          rd_kafka_consume(topic.get(), partition, 60'000), rd_kafka_message_destroy};
      more = record && record->err == RD_KAFKA_RESP_ERR_NO_ERROR;
      if (more) {
        all.push_back(message_of(*record));
      }
    }
    rd_kafka_consume_stop(topic.get(), partition);
  }
  return all;
}

}  // namespace idem::test
