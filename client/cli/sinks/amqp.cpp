// RabbitMQ: persistent, mandatory messages, delivered once they are confirmed and not returned.

#include <fmt/core.h>

#include <map>
#include <set>
#include <vector>

#include "sinks/amqp_connection.hpp"
#include "sinks/headers.hpp"
#include "sinks/kinds.hpp"

namespace idem::cli {
namespace {

constexpr std::size_t longest_short_string = 255;

struct amqp_options {
  url broker;
  std::string exchange;
  std::optional<std::string> ca_file;
  std::chrono::milliseconds timeout;
};

class amqp_sink final : public sink {
 public:
  amqp_sink(amqp_options options, reporter &results)
      : options_{std::move(options)},
        results_{results},
        connection_{options_.broker, options_.ca_file, options_.timeout} {}

  ~amqp_sink() override {
    if (unconfirmed_.empty() && !blocked_) {
      connection_.close();
    }
  }

  void send(std::span<const event *const> events) override {
    for (const event *next : events) {
      if (blocked_) {
        results_.report(*next, {outcome::unreachable, *blocked_});
      } else {
        publish(*next);
      }
    }
  }

  void wait(const doorbell &bell, std::chrono::milliseconds timeout) override {
    if (!read_frames()) {
      bell.wait(timeout, amqp_get_sockfd(connection_.get()));
      read_frames();
    }
    if (!unconfirmed_.empty() && clock::now() > unconfirmed_.begin()->second.deadline) {
      throw std::runtime_error{"RabbitMQ did not confirm in time"};
    }
  }

 private:
  using clock = std::chrono::steady_clock;

  struct publication {
    const event *subject;
    clock::time_point deadline;
  };

  void publish(const event &next) {
    event_headers headers{next};
    const auto content_type = headers.content_type(next);
    if (next.key) {
      headers.own.push_back({"idem-key", std::string{*next.key}});
    }
    // The properties must fit one frame, and the library finds out only halfway through a message.
    std::size_t frame_size = 1024;
    bool fits = content_type.size() <= longest_short_string;
    std::vector<amqp_table_entry_t> table;
    for (auto &[name, value] : headers.own) {
      if (name == "CC" || name == "BCC") {  // RabbitMQ would route by these
        name.insert(0, "idem-");
      }
      table.push_back(amqp_text_entry(name, value));
      frame_size += name.size() + value.size() + 6;
      fits = fits && name.size() <= longest_short_string;
    }
    if (!fits || frame_size > static_cast<std::size_t>(amqp_get_frame_max(connection_.get()))) {
      results_.report(next, {outcome::permanent, "the headers are too large for AMQP"});
      return;
    }

    amqp_basic_properties_t properties{};
    properties._flags = AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_DELIVERY_MODE_FLAG |
                        AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_HEADERS_FLAG;
    properties.content_type = to_amqp(content_type);
    properties.delivery_mode = AMQP_DELIVERY_PERSISTENT;
    properties.message_id = to_amqp(next.id);
    properties.headers = {static_cast<int>(table.size()), table.data()};
    unconfirmed_.emplace_hint(unconfirmed_.end(), ++last_tag_,
                              publication{&next, clock::now() + options_.timeout});
    amqp_connection::check(amqp_basic_publish(connection_.get(), amqp_connection::channel,
                                              to_amqp(options_.exchange), to_amqp(next.topic),
                                              /*mandatory=*/1, /*immediate=*/0, &properties,
                                              to_amqp(next.payload)));
  }

  /// Also sends heartbeats. Says whether there was anything to read.
  bool read_frames() {
    for (bool any = false;; any = true) {
      amqp_maybe_release_buffers(connection_.get());
      amqp_frame_t frame{};
      timeval no_wait{};
      const int status = amqp_simple_wait_frame_noblock(connection_.get(), &frame, &no_wait);
      if (status == AMQP_STATUS_TIMEOUT) {
        return any;
      }
      amqp_connection::check(status);
      if (frame.frame_type == AMQP_FRAME_METHOD) {
        on_method(frame.payload.method);
      } else if (frame.frame_type == AMQP_FRAME_HEADER) {  // only a returned message has one
        returned_.emplace(from_amqp(
            static_cast<amqp_basic_properties_t *>(frame.payload.properties.decoded)->message_id));
      }
    }
  }

  void on_method(const amqp_method_t &method) {
    switch (method.id) {
      case AMQP_BASIC_ACK_METHOD: {
        const auto *ack = static_cast<amqp_basic_ack_t *>(method.decoded);
        settle(ack->delivery_tag, ack->multiple != 0, {});
        break;
      }
      case AMQP_BASIC_NACK_METHOD: {
        const auto *nack = static_cast<amqp_basic_nack_t *>(method.decoded);
        settle(nack->delivery_tag, nack->multiple != 0,
               {outcome::deferred, "RabbitMQ did not take the message; a queue may be full"});
        break;
      }
      case AMQP_CONNECTION_BLOCKED_METHOD:
        // The connection is kept, since a blocked broker would not notice that it had been closed.
        blocked_ = fmt::format(
            "RabbitMQ is blocking publishers: {}",
            from_amqp(static_cast<amqp_connection_blocked_t *>(method.decoded)->reason));
        settle(last_tag_, true, {outcome::unreachable, *blocked_});
        break;
      case AMQP_CONNECTION_UNBLOCKED_METHOD:
        blocked_.reset();
        break;
      case AMQP_CHANNEL_CLOSE_METHOD:
        // The broker does not say which message it objects to, so only a lone one is blamed.
        if (static_cast<amqp_channel_close_t *>(method.decoded)->reply_code ==
                AMQP_PRECONDITION_FAILED &&
            unconfirmed_.size() == 1) {
          settle(last_tag_, true, {outcome::rejected, amqp_connection::reason_for(method)});
        }
        [[fallthrough]];
      case AMQP_CONNECTION_CLOSE_METHOD:
        throw std::runtime_error{amqp_connection::reason_for(method)};
      default:
        break;
    }
  }

  void settle(std::uint64_t tag, bool with_earlier, const verdict &result) {
    const auto first = with_earlier ? unconfirmed_.begin() : unconfirmed_.lower_bound(tag);
    const auto end = unconfirmed_.upper_bound(tag);
    for (auto settled = first; settled != end; ++settled) {
      const event &subject = *settled->second.subject;
      if (const auto mark = returned_.find(subject.id); mark != returned_.end()) {
        returned_.erase(mark);
        results_.report(subject, {outcome::deferred,
                                  fmt::format(R"(no queue is bound to exchange "{}" for "{}")",
                                              options_.exchange, subject.topic)});
      } else {
        results_.report(subject, result);
      }
    }
    unconfirmed_.erase(first, end);
  }

  amqp_options options_;
  reporter &results_;
  amqp_connection connection_;
  std::uint64_t last_tag_ = 0;
  std::map<std::uint64_t, publication> unconfirmed_;
  std::multiset<std::string, std::less<>> returned_;  // ids: a return comes before its confirm
  std::optional<std::string> blocked_;
};

}  // namespace

destination plan_amqp(const std::string &address, settings &route,
                      std::chrono::milliseconds timeout) {
  const amqp_options options{.broker = {address, route},
                             .exchange = route.text("exchange").value_or("amq.topic"),
                             .ca_file = route.file("ca_file"),
                             .timeout = timeout};
  if (options.broker.has_query || options.broker.path.find('@') != std::string::npos) {
    route.reject("to",
                 "write it as amqp://USER:PASSWORD@HOST:PORT/VHOST, with any of @/?# in the "
                 "password as a percent escape; the exchange is a setting of its own");
  }
  if (options.exchange.size() > longest_short_string) {
    route.reject("exchange", "longer than 255 bytes");
  }
  if (options.ca_file && options.broker.scheme != "amqps") {
    route.reject("ca_file", "amqp:// does not use TLS; write amqps://");
  }
  return {
      .description = options.broker.origin(),
      .connect =
          [options](reporter &results) { return std::make_unique<amqp_sink>(options, results); },
      .batch_size = 1000,
      .concurrency = route.count("concurrency", 2000, most_concurrency)};
}

}  // namespace idem::cli
