#include "relay/monitor.hpp"

#include <fmt/core.h>
#include <httplib.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "errors.hpp"

namespace idem::cli {
namespace {

using prometheus::MetricType;

class metric_page {
 public:
  void start(std::string name, MetricType type, std::string help) {
    families_.push_back({std::move(name), std::move(help), type, {}});
  }

  template <typename Number>
  void add(Number value, std::vector<prometheus::ClientMetric::Label> labels = {}) {
    auto &sample = families_.back().metric.emplace_back();
    sample.label = std::move(labels);
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }

  [[nodiscard]] std::string text() const {
    return prometheus::TextSerializer{}.Serialize(families_);
  }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void add_routes(metric_page &page, const std::list<route> &routes) {
  page.start("idem_relay_deliveries_total", MetricType::Counter, "Attempts to deliver an event.");
  for (const auto &each : routes) {
    const auto counts = each.figures().outcomes;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      page.add(counts[i], {{"route", each.name()}, {"outcome", outcome_names[i]}});
    }
  }
  const auto gauge = [&](const char *name, const char *help, auto read) {
    page.start(name, MetricType::Gauge, help);
    for (const auto &each : routes) {
      page.add(read(each), {{"route", each.name()}});
    }
  };
  gauge("idem_relay_held_events", "Events fetched and not yet delivered.",
        [](const route &each) { return each.figures().held; });
  gauge("idem_relay_sink_up", "0 while the sink is unreachable or stuck.",
        [](const route &each) { return each.figures().sink_up; });
  gauge("idem_relay_database_up", "0 while calls to the outbox fail.",
        [](const route &each) { return each.reaches_database(); });
}

void add_chores(metric_page &page, const chore_figures &chores) {
  page.start("idem_relay_half_messages_total", MetricType::Counter, "Half messages settled.");
  page.add(chores.confirmed.load(), {{"outcome", "confirmed"}});
  page.add(chores.cancelled.load(), {{"outcome", "cancelled"}});
  page.start("idem_relay_unrouted_events", MetricType::Gauge, "Events that no route takes.");
  page.add(chores.unrouted.load());
  page.start("idem_relay_half_messages_without_origin", MetricType::Gauge,
             "Unsettled half messages whose origin is not configured.");
  page.add(chores.without_origin.load());
}

void add_health(metric_page &page, database &outbox) {
  const auto figures = outbox.run(
      "SELECT figure || CASE WHEN unit IN ('seconds', 'bytes') THEN '_' || unit ELSE '' END, "
      "value::text, figure FROM idem.health WHERE value IS NOT NULL");
  for (int row = 0; row < figures.size(); ++row) {
    page.start(fmt::format("idem_{}", figures.text(row, 0)), MetricType::Gauge,
               fmt::format("The figure {} of the view idem.health.", figures.text(row, 2)));
    page.add(std::stod(std::string{figures.text(row, 1)}));
  }
}

// A sink that is down leaves the relay healthy: a restart would only disturb the other routes.
void answer_health(const std::list<route> &routes, httplib::Response &response) {
  response.status = 200;
  std::string lines;
  for (const auto &each : routes) {
    const char *state = each.figures().sink_up ? "ok" : "sink down";
    if (!each.reaches_database()) {
      state = "database down";
      response.status = 503;
    }
    lines += fmt::format("route {}: {}\n", each.name(), state);
  }
  response.set_content(lines, "text/plain; charset=utf-8");
}

}  // namespace

monitor::monitor(const listen_address &address, const std::string &database)
    : database_{database, std::chrono::seconds{5}}, server_{std::make_unique<httplib::Server>()} {
  // The library's default lets two relays share a port, and a scrape reach either.
  server_->set_socket_options([](socket_t socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->set_keep_alive_max_count(1);
  server_->set_payload_max_length(0);
  if (!server_->bind_to_port(address.host, address.port)) {
    throw usage_error{fmt::format(
        "metrics: cannot listen on {} port {}: it is in use, or not an address of this machine",
        address.host, address.port)};
  }
}

monitor::~monitor() {
  server_->stop();
}

void monitor::serve(const std::list<route> &routes, const chore_figures &chores) {
  server_->Get("/metrics", [&](const httplib::Request &, httplib::Response &response) {
    response.set_content(metrics(routes, chores), "text/plain; version=0.0.4; charset=utf-8");
  });
  server_->Get("/healthz", [&](const httplib::Request &, httplib::Response &response) {
    answer_health(routes, response);
  });
  listener_ = std::jthread{[this] { server_->listen_after_bind(); }};
}

std::string monitor::metrics(const std::list<route> &routes, const chore_figures &chores) {
  metric_page page;
  add_routes(page, routes);
  add_chores(page, chores);
  bool readable = true;
  try {
    const std::scoped_lock lock{database_mutex_};
    add_health(page, database_);
  } catch (const database_error &) {
    readable = false;
  }
  page.start("idem_health_readable", MetricType::Gauge,
             "0 if the database is down, or the relay's role lacks the monitor level.");
  page.add(readable);
  return page.text();
}

}  // namespace idem::cli
