#include "far_side.hpp"

#include "database.hpp"
#include "relay/peers/kafka_mock.hpp"
#include "relay/peers/rabbitmq.hpp"
#include "relay/peers/webhook.hpp"

namespace idem::test {
namespace {

/// Reads events from a query with the columns of idem_outbox_fetch, and an order in `n`.
std::vector<message> messages_from(const database &db, const std::string &query,
                                   std::initializer_list<cli::sql_parameter> values = {}) {
  const auto found = cli::database{db.conninfo()}.run(
      "SELECT id, topic, key, coalesce(payload_bytes, convert_to(payload, 'UTF8')), "
      "headers->>'trace', headers->>'count' FROM (" +
          query + ") e ORDER BY n",
      values);
  std::vector<message> all;
  for (int row = 0; row < found.size(); ++row) {
    const auto cell = [&](int column) { return std::string{found.text(row, column)}; };
    all.push_back({cell(0),
                   cell(1),
                   std::optional<std::string>{found.field(row, 2)},
                   cell(3),
                   {{"trace", cell(4)}, {"count", cell(5)}}});
  }
  return all;
}

/// PostgreSQL's own parser judges the JSON.
class stdout_side final : public far_side {
 public:
  [[nodiscard]] std::string route() const override { return route_to("stdout:"); }

  std::vector<message> received(const relay_process &relay) override {
    return messages_from(parser_,
                         "SELECT e.*, n FROM string_to_table(rtrim($1, E'\\n'), E'\\n') "
                         "WITH ORDINALITY l(line, n), "
                         "jsonb_populate_record(NULL::idem.fetched_event, line::jsonb) e",
                         {relay.output()});
  }

 private:
  database parser_;
};

class proxied_side : public remote_side {
 public:
  void set_down(bool down) override {
    network_->refuse(down);
    if (down) {
      network_->cut();
    }
  }

 protected:
  void put_proxy_before(int port) { network_ = std::make_unique<proxy>(port); }
  void remove_proxy() { network_.reset(); }
  [[nodiscard]] int proxy_port() const { return network_->port(); }

 private:
  std::unique_ptr<proxy> network_;
};

class http_side final : public proxied_side {
 public:
  http_side() { put_proxy_before(server_.port()); }
  ~http_side() override { remove_proxy(); }

  [[nodiscard]] std::string route() const override {
    return route_to(
        "http://user:url-password@127.0.0.1:" + std::to_string(proxy_port()) +
            "/path-token?query-token",
        std::string{"headers.X-Key = 'header-token'\nsecret = '"} + webhook_secret + "'");
  }
  std::vector<message> received(const relay_process & /*relay*/) override {
    return server_.accepted();
  }
  [[nodiscard]] refusal refused() const override { return {{"poison"}, "HTTP 500"}; }
  [[nodiscard]] lines secrets() const override {
    return {"url-password", "path-token", "query-token", "header-token", webhook_secret};
  }

 private:
  webhook server_{[](const message &request) {
    return request.payload == "poison" ? http_reply{.status = 500, .body = "bad /path-token"}
                                       : http_reply{};
  }};
};

class amqp_side final : public proxied_side {
 public:
  amqp_side() {
    put_proxy_before(rabbitmq::shared().port());
    queue_.bind("#");
  }

  [[nodiscard]] std::string route() const override {
    return route_to(rabbitmq::url(proxy_port()), "exchange = '" + queue_.name() + "'");
  }
  std::vector<message> received(const relay_process & /*relay*/) override {
    return queue_.received();
  }
  [[nodiscard]] refusal refused() const override {
    return {{.payload = "poison", .headers = R"({"big": ")" + std::string(200'000, 'x') + "\"}"},
            "too large"};
  }
  [[nodiscard]] lines secrets() const override { return {rabbitmq::password}; }

 private:
  rabbit_queue queue_;
};

class kafka_side final : public remote_side {
 public:
  [[nodiscard]] std::string route() const override {
    return route_to(cluster_.url(), "properties.sasl.password = 'sasl-password'");
  }
  std::vector<message> received(const relay_process & /*relay*/) override {
    return cluster_.received();
  }
  void set_down(bool down) override { cluster_.set_down(down); }
  [[nodiscard]] refusal refused() const override {
    return {{std::string(200'000, 'x')}, "too large", "properties.message.max.bytes = 100000"};
  }
  [[nodiscard]] lines secrets() const override { return {"sasl-password"}; }

 private:
  kafka_mock cluster_{"orders"};
};

class postgres_side final : public proxied_side {
 public:
  postgres_side() {
    put_proxy_before(db_.at().port);
    db_.exec(R"(
      CREATE TABLE arrival (id text, topic text, key text, payload text CHECK (payload <> 'poison'),
                            payload_bytes bytea, headers jsonb, n serial);
      CREATE FUNCTION arrive(id text, topic text, key text, payload text, payload_bytes bytea,
                             headers jsonb) RETURNS void
      LANGUAGE sql AS 'INSERT INTO arrival VALUES ($1, $2, $3, $4, $5, $6)')");
  }

  [[nodiscard]] std::string route() const override {
    return route_to(db_.at().as(role_ + ':' + secrets().front()).via(proxy_port()).url(),
                    "handler = 'arrive'");
  }
  std::vector<message> received(const relay_process & /*relay*/) override {
    return messages_from(db_, "TABLE arrival");
  }
  [[nodiscard]] refusal refused() const override { return {{"poison"}, "SQLSTATE 23514"}; }
  [[nodiscard]] lines secrets() const override { return {cluster_variable("PGPASSWORD")}; }

 private:
  database db_;
  std::string role_ = db_.make_role("app");
};

}  // namespace

std::unique_ptr<far_side> far_side::make(const std::string &kind) {
  if (kind == "http") {
    return std::make_unique<http_side>();
  }
  if (kind == "amqp") {
    return std::make_unique<amqp_side>();
  }
  if (kind == "kafka") {
    return std::make_unique<kafka_side>();
  }
  if (kind == "postgresql") {
    return std::make_unique<postgres_side>();
  }
  return std::make_unique<stdout_side>();
}

}  // namespace idem::test
