// librdkafka's mock cluster, which speaks Kafka's protocol on loopback.
#pragma once

#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <memory>
#include <vector>

#include "relay/peers/message.hpp"

namespace idem::test {

using kafka_handle = std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)>;

[[nodiscard]] kafka_handle make_kafka_handle(rd_kafka_type_t type,
                                             const std::map<std::string, std::string> &properties,
                                             int events = 0);

/// Three brokers, and one topic.
class kafka_mock {
 public:
  static constexpr int partitions = 6;

  explicit kafka_mock(std::string topic);

  [[nodiscard]] std::string brokers() const;
  [[nodiscard]] std::string url() const { return "kafka://" + brokers(); }
  void set_down(bool down);
  void fail_next_produce(rd_kafka_resp_err_t error);

  /// All that the topic has had. The headers include `partition`.
  std::vector<message> received();

 private:
  static constexpr int broker_count = 3;

  std::string topic_;
  kafka_handle owner_ = make_kafka_handle(RD_KAFKA_PRODUCER, {});
  std::unique_ptr<rd_kafka_mock_cluster_t, decltype(&rd_kafka_mock_cluster_destroy)> cluster_;
};

}  // namespace idem::test
