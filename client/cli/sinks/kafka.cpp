// Kafka: the idempotent producer, with every in-sync replica's acknowledgement.

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <array>
#include <deque>

#include "sinks/headers.hpp"
#include "sinks/kinds.hpp"
#include "sinks/url.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

using kafka_properties = std::map<std::string, std::string>;
using kafka_conf = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;
using kafka_error_text = std::array<char, 512>;

/// Calls `refuse(name, cause)` for a property that librdkafka does not take.
template <typename Refuse>
kafka_conf make_conf(const kafka_properties &properties, Refuse refuse) {
  kafka_conf conf{rd_kafka_conf_new(), rd_kafka_conf_destroy};
  for (const auto &[name, value] : properties) {
    kafka_error_text error{};
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), error.data(), error.size()) !=
        RD_KAFKA_CONF_OK) {
      refuse(name, error.data());
    }
  }
  rd_kafka_conf_set_log_cb(conf.get(), nullptr);  // what matters also comes as an error event
  return conf;
}

class kafka_sink final : public sink {
 public:
  kafka_sink(const kafka_properties &properties, std::string topic,
             std::chrono::milliseconds timeout, reporter &results)
      : topic_{std::move(topic)}, results_{results} {
    auto conf = make_conf(properties, [](const std::string &, const char *cause) {
      throw std::runtime_error{cause};
    });
    rd_kafka_conf_set_events(conf.get(), RD_KAFKA_EVENT_DR | RD_KAFKA_EVENT_ERROR);
    kafka_error_text error{};
    producer_.reset(rd_kafka_new(RD_KAFKA_PRODUCER, conf.get(), error.data(), error.size()));
    if (!producer_) {
      throw std::runtime_error{error.data()};
    }
    std::ignore = conf.release();  // the producer has taken it
    queue_.reset(rd_kafka_queue_get_main(producer_.get()));
    rd_kafka_queue_io_event_enable(queue_.get(), queue_bell_.write_end(), "!", 1);
    reach_a_broker(std::min<std::chrono::milliseconds>(timeout, std::chrono::seconds{10}));
  }

  ~kafka_sink() override {
    rd_kafka_purge(producer_.get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  }

  void send(std::span<const event *const> events) override {
    waiting_.insert(waiting_.end(), events.begin(), events.end());
    produce_what_may_go();
  }

  void wait(const doorbell &bell, std::chrono::milliseconds timeout) override {
    if (!read_queue()) {
      bell.wait(timeout, queue_bell_.read_end());
      read_queue();
    }
    produce_what_may_go();
  }

 private:
  void reach_a_broker(std::chrono::milliseconds timeout) {
    const rd_kafka_metadata_t *metadata = nullptr;
    if (rd_kafka_metadata(producer_.get(), /*all_topics=*/0, nullptr, &metadata,
                          static_cast<int>(timeout.count())) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      read_queue();
      throw_no_connection();
    }
    rd_kafka_metadata_destroy(metadata);
  }

  [[noreturn]] void throw_no_connection() const {
    throw std::runtime_error{"no connection to Kafka: " +
                             (last_trouble_.empty() ? "timed out" : last_trouble_)};
  }

  // A broker refuses a whole batch for one bad record, so each record of such a batch is a
  // suspect, and is tried again with nothing beside it.
  void produce_what_may_go() {
    for (; under_way_ == 0 && !suspects_.empty(); suspects_.pop_front()) {
      alone_ = suspects_.front();
      produce(*alone_);
    }
    for (; alone_ == nullptr && suspects_.empty() && !waiting_.empty(); waiting_.pop_front()) {
      produce(*waiting_.front());
    }
  }

  void produce(const event &next) {
    const event_headers headers{next};
    rd_kafka_headers_t *list = rd_kafka_headers_new(headers.own.size() + 3);
    const auto add = [&](std::string_view name, std::string_view value) {
      rd_kafka_header_add(list, name.data(), std::ssize(name), value.data(), std::ssize(value));
    };
    add("idem-id", next.id);
    if (!topic_.empty()) {
      add("idem-topic", next.topic);
    }
    if (headers.declared_type) {
      add("content-type", *headers.declared_type);
    }
    for (const auto &[name, value] : headers.own) {
      add(name, value);
    }
    const auto topic = topic_.empty() ? std::string{next.topic} : topic_;
    const auto key = next.key.value_or(std::string_view{});
    const auto error = rd_kafka_producev(
        producer_.get(), RD_KAFKA_V_TOPIC(topic.c_str()), RD_KAFKA_V_KEY(key.data(), key.size()),
        RD_KAFKA_V_VALUE(const_cast<char *>(next.payload.data()), next.payload.size()),
        RD_KAFKA_V_HEADERS(list), RD_KAFKA_V_OPAQUE(const_cast<event *>(&next)), RD_KAFKA_V_END);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      ++under_way_;
    } else {
      rd_kafka_headers_destroy(list);
      finish(next, error);
    }
  }

  /// Says whether there was anything to read.
  bool read_queue() {
    queue_bell_.reset();
    for (bool any = false;; any = true) {
      const std::unique_ptr<rd_kafka_event_t, decltype(&rd_kafka_event_destroy)> news{
          rd_kafka_queue_poll(queue_.get(), 0), rd_kafka_event_destroy};
      if (!news) {
        return any;
      }
      if (rd_kafka_event_type(news.get()) == RD_KAFKA_EVENT_ERROR) {
        on_error(news.get());
      }
      while (const rd_kafka_message_t *message = rd_kafka_event_message_next(news.get())) {
        on_delivery_report(*static_cast<const event *>(message->_private), message->err);
      }
    }
  }

  void on_error(rd_kafka_event_t *error) {
    if (rd_kafka_event_error_is_fatal(error) != 0) {
      throw std::runtime_error{fmt::format("Kafka: {}", rd_kafka_event_error_string(error))};
    }
    if (rd_kafka_event_error(error) == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
      all_brokers_down_ = true;
    } else {
      last_trouble_ = rd_kafka_event_error_string(error);
    }
  }

  void on_delivery_report(const event &subject, rd_kafka_resp_err_t error) {
    --under_way_;
    if (&subject != alone_ && blames_record(error)) {
      suspects_.push_back(&subject);
    } else {
      finish(subject, error);
    }
  }

  void finish(const event &subject, rd_kafka_resp_err_t error) {
    if (&subject == alone_) {
      alone_ = nullptr;
    }
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) {
      all_brokers_down_ = false;
      last_trouble_.clear();
      results_.report(subject, {});
      return;
    }
    verdict failure{outcome::deferred, fmt::format("Kafka: {}", rd_kafka_err2str(error))};
    if (blames_record(error)) {
      failure.kind = is_oversize(error) ? outcome::permanent : outcome::rejected;
    } else if (error == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT) {
      if (all_brokers_down_) {
        throw_no_connection();
      }
      failure.error += last_trouble_.empty() ? "" : "; " + last_trouble_;
    }
    results_.report(subject, std::move(failure));
  }

  static bool is_oversize(rd_kafka_resp_err_t error) {
    return error == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE ||
           error == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE;
  }

  static bool blames_record(rd_kafka_resp_err_t error) {
    return is_oversize(error) || error == RD_KAFKA_RESP_ERR_INVALID_RECORD ||
           error == RD_KAFKA_RESP_ERR_INVALID_MSG;
  }

  std::string topic_;
  reporter &results_;
  doorbell queue_bell_;
  std::unique_ptr<rd_kafka_t, decltype(&rd_kafka_destroy)> producer_{nullptr, rd_kafka_destroy};
  std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> queue_{
      nullptr, rd_kafka_queue_destroy};
  std::deque<const event *> waiting_;
  std::deque<const event *> suspects_;
  const event *alone_ = nullptr;
  std::size_t under_way_ = 0;
  bool all_brokers_down_ = false;
  std::string last_trouble_;
};

/// Takes every broker but the first out of kafka://one:9092,two:9092/topic, leaving a plain URL.
std::vector<std::string> cut_further_brokers(std::string &address) {
  const auto end = std::min(address.find('/', address.find("//") + 2), address.size());
  const auto at = address.rfind('@', end);
  const auto comma = address.find(',', at == std::string::npos ? 0 : at);
  if (comma >= end) {
    return {};
  }
  auto brokers = split(std::string_view{address}.substr(comma + 1, end - comma - 1), ',');
  address.erase(comma, end - comma);
  return brokers;
}

void apply_user_properties(kafka_properties &properties, settings &route) {
  for (const auto &[name, value] : route.table("properties")) {
    for (const char *promised : {"acks", "request.required.acks", "enable.idempotence",
                                 "delivery.report.only.error", "transactional.id"}) {
      if (name == promised || name == std::string{"topic."} + promised) {
        route.reject("properties." + name, "cannot be changed: delivery depends on it");
      }
    }
    properties[name] = value;
  }
  make_conf(properties, [&](const std::string &name, const char *cause) {
    route.reject("properties." + name, cause);
  });
}

}  // namespace

destination plan_kafka(const std::string &address, settings &route,
                       std::chrono::milliseconds timeout) {
  auto first_address = address;
  auto brokers = cut_further_brokers(first_address);
  const url first{first_address, route};
  if (first.has_query || !is_topic(first.path, "")) {
    route.reject("to",
                 "write it as kafka://USER:PASSWORD@HOST:PORT,HOST:PORT/TOPIC, with any of @/?# in "
                 "the password as a percent escape; the user and the topic are optional");
  }
  for (auto &broker : brokers) {
    broker = url{fmt::format("kafka://{}", broker), route}.host_and_port();
  }
  brokers.insert(brokers.begin(), first.host_and_port());

  const bool with_tls = first.scheme == "kafkas";
  kafka_properties properties{
      {"bootstrap.servers", join(brokers, ",")},
      {"client.id", "idem-relay"},
      {"enable.idempotence", "true"},
      {"acks", "all"},
      {"partitioner", "murmur2_random"},  // as the Java client
      {"linger.ms", "1"},  // at 0, a backlog goes out in requests of a few records each
      {"message.timeout.ms", std::to_string(timeout.count())},
      {"message.max.bytes", "50000000"},  // above any event: the broker's limit is what counts
      {"socket.keepalive.enable", "true"},
      {"socket.nagle.disable", "true"},
      {"security.protocol",
       std::string{first.user ? "sasl_" : ""} + (with_tls ? "ssl" : "plaintext")}};
  if (with_tls) {
    properties["ssl.endpoint.identification.algorithm"] = "https";
  }
  if (first.user) {
    properties["sasl.mechanism"] = "SCRAM-SHA-512";
    properties["sasl.username"] = *first.user;
    properties["sasl.password"] = first.password.value_or("");
  }
  if (const auto ca_file = route.file("ca_file")) {
    if (!with_tls) {
      route.reject("ca_file", "kafka:// does not use TLS; write kafkas://");
    }
    properties["ssl.ca.location"] = *ca_file;
  }
  apply_user_properties(properties, route);
  return {.description = first.scheme + "://" + join(brokers, ","),
          .connect =
              [properties, topic = first.path, timeout](reporter &results) {
                return std::make_unique<kafka_sink>(properties, topic, timeout, results);
              },
          .batch_size = 1000,
          .concurrency = route.count("concurrency", 4000, most_concurrency)};
}

}  // namespace idem::cli
