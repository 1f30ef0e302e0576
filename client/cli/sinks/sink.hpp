#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "doorbell.hpp"
#include "settings.hpp"

namespace idem::cli {

/// A fetched event. It and its views stay valid until it is reported or its sink is destroyed.
struct event {
  std::string_view id;
  std::string_view topic;
  std::optional<std::string_view> key;
  std::string_view payload;
  bool binary = false;
  std::optional<std::string_view> headers;  // a JSON object
  /// The same with every value as a string, so that no parser rounds a number or overflows on it.
  std::optional<std::string_view> header_texts;
  std::int64_t attempt = 0;
  std::int64_t receipt = 0;
};

enum class outcome {
  delivered,
  rejected,     // the far side refused this event; it dies if that goes on for days
  deferred,     // not now, through no fault of the event; other events may still get through
  unreachable,  // nothing can get through, so the route slows down to a probe at a time
  permanent,    // this event can never get through
};

struct verdict {
  outcome kind = outcome::delivered;
  std::string error{};
  std::optional<std::chrono::seconds> retry_after{};
};

class reporter {
 public:
  /// Called once for each event that was sent, from inside `send` or `wait`.
  virtual void report(const event &sent, verdict result) = 0;
  /// For a `send` that may take long: has what was reported settled now, and the leases kept up.
  virtual void pass_on_reports() = 0;
  /// Whether an earlier event of this one's key has failed, so that it must be skipped unreported.
  [[nodiscard]] virtual bool is_held_back(const event &sent) const = 0;

 protected:
  ~reporter() = default;
};

/// One connection to a destination, used by one thread. The constructor connects. Any exception
/// means that the connection is lost: the relay fails what was not reported and makes a new sink.
class sink {
 public:
  virtual ~sink() = default;

  /// Starts to deliver these events.
  virtual void send(std::span<const event *const> events) = 0;

  /// Carries on with what was sent. Returns after a report, the bell or the timeout, or sooner.
  virtual void wait(const doorbell &bell, std::chrono::milliseconds timeout) { bell.wait(timeout); }
};

/// Thrown by a sink that a new connection cannot mend. It stops the relay.
struct sink_closed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A destination whose settings have been checked.
struct destination {
  std::string description;  // safe to log
  std::function<std::unique_ptr<sink>(reporter &)> connect;
  std::size_t batch_size = 0;
  /// How many events may be under way, each of a different key. Without it, `send` gets a whole
  /// fetch, and delivers and reports in order before it returns.
  std::optional<std::size_t> concurrency{};
};

/// Reads the settings that this kind of URL takes, and connects to nothing. Throws usage_error.
destination plan_destination(const std::string &address, settings &route,
                             std::chrono::milliseconds timeout);

}  // namespace idem::cli
