// A bad network between a client and a server on loopback.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "support/endpoint.hpp"
#include "support/socket.hpp"

namespace idem::test {

/// What becomes of a COMMIT in PostgreSQL's protocol. All but `pass` cut the client off.
enum class fate {
  pass,
  /// The server never gets it.
  cut_before,
  /// The server commits, and its reply is lost.
  cut_after,
  /// The server gets it at release_commits(), and until then notices nothing.
  cut_and_hold,
};

/// Forwards any TCP protocol. Thread-safe.
class proxy {
 public:
  explicit proxy(int server_port);
  explicit proxy(endpoint server);
  proxy(const proxy &) = delete;
  proxy &operator=(const proxy &) = delete;
  ~proxy();

  [[nodiscard]] int port() const { return listener_.port(); }
  /// The endpoint that this was made with, through this.
  [[nodiscard]] endpoint at() const { return server_.via(port()); }
  [[nodiscard]] std::string conninfo() const { return at().conninfo(); }

  /// `decide` is called for each COMMIT, one at a time, before the server gets it.
  void on_commit(std::function<fate()> decide);
  void on_next_commit(fate chosen);
  void release_commits();

  /// Sends new connections to another server.
  void redirect(int server_port) { server_port_ = server_port; }
  /// Cuts every open connection.
  void cut();
  /// While on, new connections are closed at once.
  void refuse(bool on = true) { refusing_ = on; }
  /// While on, nothing is forwarded and nothing is lost.
  void stall(bool on = true);
  /// Adds this much to each round trip.
  void delay(std::chrono::microseconds added) { delay_ = added; }

  /// How many times a client has sent something after hearing from the server, or for a start.
  [[nodiscard]] int round_trips() const { return round_trips_; }

 private:
  struct link {
    link(tcp_socket from, tcp_socket to) : client{std::move(from)}, server{std::move(to)} {}

    tcp_socket client;
    tcp_socket server;
    std::atomic<bool> ended = false;
    std::jthread forwarder;
  };

  void accept_clients();
  void forward(link &between);
  bool forward_request(link &between, const std::string &request);
  fate fate_of(const std::string &request);

  const endpoint server_;
  std::atomic<int> server_port_ = server_.port;
  const tcp_socket listener_ = tcp_socket::listen_anywhere();
  std::atomic<bool> refusing_ = false;
  std::atomic<bool> stalled_ = false;
  std::atomic<bool> holding_commits_ = false;
  std::atomic<std::chrono::microseconds> delay_{};
  std::atomic<int> round_trips_ = 0;
  std::mutex decide_mutex_;
  std::function<fate()> decide_;
  std::mutex links_mutex_;
  std::list<link> links_;
  std::jthread acceptor_;
};

}  // namespace idem::test
