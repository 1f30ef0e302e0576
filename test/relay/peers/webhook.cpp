#include "relay/peers/webhook.hpp"

#include <httplib.h>

#include "relay/peers/relay_process.hpp"
#include "text.hpp"

namespace idem::test {
namespace {

message message_of(const httplib::Request &request) {
  message arrived{.id = request.get_header_value("webhook-id"),
                  .topic = request.get_header_value("idem-topic"),
                  .key = {},
                  .payload = request.body,
                  .headers = {}};
  if (request.has_header("idem-key")) {
    arrived.key = request.get_header_value("idem-key");  // httplib undoes percent escapes
  }
  for (const auto &[name, value] : request.headers) {
    auto &all = arrived.headers[cli::lower_case(name)];
    all += all.empty() ? value : ", " + value;
  }
  return arrived;
}

}  // namespace

webhook::webhook(handler answer, security mode) {
  if (mode == security::tls) {
    server_ = std::make_unique<httplib::SSLServer>((certificate_directory() / "cert.pem").c_str(),
                                                   (certificate_directory() / "key.pem").c_str());
  } else {
    server_ = std::make_unique<httplib::Server>();
  }
  server_->new_task_queue = [] { return new httplib::ThreadPool{128}; };
  server_->set_keep_alive_max_count(SIZE_MAX);
  server_->set_tcp_nodelay(true);
  socket_t listening = -1;
  server_->set_socket_options([&](socket_t socket) { listening = socket; });
  port_ = server_->bind_to_any_port("127.0.0.1");
  server_->set_socket_options({});
  listen(listening, SOMAXCONN);  // httplib's own queue of 5 drops a burst of connections

  server_->Post(".*", [this, answer = std::move(answer)](const auto &request, auto &response) {
    auto arrived = message_of(request);
    const auto reply = answer ? answer(arrived) : http_reply{};
    response.status = reply.status;
    response.body = reply.body;
    response.headers.insert(reply.headers.begin(), reply.headers.end());
    if (reply.status / 100 == 2) {
      const std::scoped_lock lock{mutex_};
      accepted_.push_back(std::move(arrived));
    }
  });
  listener_ = std::jthread{[this] { server_->listen_after_bind(); }};
  wait_until("the webhook listens", [this] { return server_->is_running(); });
}

webhook::~webhook() {
  server_->stop();
}

std::vector<message> webhook::accepted() const {
  const std::scoped_lock lock{mutex_};
  return accepted_;
}

http_reply http_get(int port, const std::string &path) {
  const auto response = httplib::Client{"127.0.0.1", port}.Get(path);
  return response ? http_reply{.status = response->status, .body = response->body}
                  : http_reply{.status = 0};
}

}  // namespace idem::test
