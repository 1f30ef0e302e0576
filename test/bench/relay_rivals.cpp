#include "bench/relay_rivals.hpp"

#include <curl/curl.h>

#include <algorithm>

#include "bench/load.hpp"
#include "relay/peers/kafka_mock.hpp"
#include "relay/peers/rabbitmq.hpp"

namespace idem::bench {
namespace {

/// Times `send`, which is given an id for each message.
measure rate_of_sending(int count, std::function<void(const test::lines &)> send) {
  return [count, send = std::move(send)](seconds) {
    test::lines ids(count);
    std::ranges::generate(ids, random_uuid);
    const auto start = std::chrono::steady_clock::now();
    send(ids);
    return sample{count / seconds{std::chrono::steady_clock::now() - start}.count()};
  };
}

void require_delivery(bool delivered) {
  if (!delivered) {
    throw std::runtime_error{"a rival's message was not delivered"};
  }
}

}  // namespace

measure curl_alone(const std::string &url, int count) {
  constexpr std::size_t concurrency = 32;
  const std::shared_ptr<CURLM> multi{curl_multi_init(), curl_multi_cleanup};
  curl_multi_setopt(multi.get(), CURLMOPT_MAXCONNECTS, static_cast<long>(concurrency));
  return rate_of_sending(count, [=](const test::lines &ids) {
    // The receiver's cost depends on the headers, so they are the relay's, though made only once.
    curl_slist *lines = nullptr;
    for (const std::string &line : test::lines{
             "Content-Type: application/json", "User-Agent: idem-relay",
             "Idempotency-Key: " + ids[0], "webhook-id: " + ids[0], "webhook-timestamp: 1700000000",
             "idem-topic: orders", "idem-key: " + ids[0]}) {
      lines = curl_slist_append(lines, line.c_str());
    }
    const std::shared_ptr<curl_slist> headers{lines, curl_slist_free_all};
    std::vector<std::shared_ptr<CURL>> handles;
    while (handles.size() < concurrency) {
      CURL *easy = handles.emplace_back(curl_easy_init(), curl_easy_cleanup).get();
      curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
      curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
      curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
      curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
      curl_easy_setopt(easy, CURLOPT_POSTFIELDS, relay_payload);
      curl_multi_add_handle(multi.get(), easy);
    }
    for (std::size_t done = 0; done < ids.size();) {
      int left = 0;
      curl_multi_poll(multi.get(), nullptr, 0, 1000, nullptr);
      curl_multi_perform(multi.get(), &left);
      while (const CURLMsg *message = curl_multi_info_read(multi.get(), &left)) {
        CURL *easy = message->easy_handle;
        require_delivery(message->data.result == CURLE_OK);
        curl_multi_remove_handle(multi.get(), easy);
        if (++done + concurrency <= ids.size()) {
          curl_multi_add_handle(multi.get(), easy);
        }
      }
    }
  });
}

measure rabbitmq_alone(const std::string &exchange, int count) {
  using cli::amqp_connection;
  using cli::to_amqp;
  constexpr std::size_t concurrency = 2000;
  return rate_of_sending(count, [=](const test::lines &ids) {
    const auto connection = test::rabbitmq::shared().connect();
    amqp_basic_properties_t properties{};
    properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG | AMQP_BASIC_MESSAGE_ID_FLAG;
    properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    for (std::size_t sent = 0, confirmed = 0; confirmed < ids.size();) {
      for (; sent < std::min(ids.size(), confirmed + concurrency); ++sent) {
        properties.message_id = to_amqp(ids[sent]);
        amqp_connection::check(amqp_basic_publish(connection.get(), amqp_connection::channel,
                                                  to_amqp(exchange), to_amqp(relay_topic), 1, 0,
                                                  &properties, to_amqp(relay_payload)));
      }
      amqp_frame_t frame{};
      amqp_connection::check(amqp_simple_wait_frame(connection.get(), &frame));
      require_delivery(frame.payload.method.id == AMQP_BASIC_ACK_METHOD);
      // One queue confirms in order.
      confirmed = static_cast<amqp_basic_ack_t *>(frame.payload.method.decoded)->delivery_tag;
    }
  });
}

measure kafka_alone(const std::string &brokers, int count) {
  const std::shared_ptr<rd_kafka_t> producer =
      test::make_kafka_handle(RD_KAFKA_PRODUCER,
                              {{"bootstrap.servers", brokers},
                               {"enable.idempotence", "true"},
                               {"partitioner", "murmur2_random"},
                               {"socket.nagle.disable", "true"}},
                              RD_KAFKA_EVENT_DR);
  return rate_of_sending(count, [=](const test::lines &ids) {
    const std::string_view payload = relay_payload;
    for (const auto &id : ids) {
      require_delivery(
          rd_kafka_producev(producer.get(), RD_KAFKA_V_TOPIC(relay_topic),
                            RD_KAFKA_V_KEY(id.data(), id.size()),
                            RD_KAFKA_V_VALUE(const_cast<char *>(payload.data()), payload.size()),
                            RD_KAFKA_V_HEADER("idem-id", id.data(), std::ssize(id)),
                            RD_KAFKA_V_END) == RD_KAFKA_RESP_ERR_NO_ERROR);
    }
    const std::shared_ptr<rd_kafka_queue_t> queue{rd_kafka_queue_get_main(producer.get()),
                                                  rd_kafka_queue_destroy};
    for (std::size_t done = 0; done < ids.size();) {
      const std::shared_ptr<rd_kafka_event_t> reports{rd_kafka_queue_poll(queue.get(), -1),
                                                      rd_kafka_event_destroy};
      while (const rd_kafka_message_t *report = rd_kafka_event_message_next(reports.get())) {
        require_delivery(report->err == RD_KAFKA_RESP_ERR_NO_ERROR);
        ++done;
      }
    }
  });
}

measure libpq_alone(const test::endpoint &far, int count) {
  constexpr std::size_t batch_size = 1000;
  const auto connection = std::make_shared<test::session>(far);
  connection->prepare("deliver",
                      "SELECT count(arrive(id, $2)) FROM idem_once_each('rival', $1) id");
  return rate_of_sending(count, [=](const test::lines &ids) {
    for (std::size_t first = 0; first < ids.size(); first += batch_size) {
      std::string array = "{";
      for (std::size_t i = first; i < std::min(first + batch_size, ids.size()); ++i) {
        array.append(ids[i]).push_back(',');
      }
      array.back() = '}';
      connection->run_prepared("deliver", {array, relay_payload});
    }
  });
}

}  // namespace idem::bench
