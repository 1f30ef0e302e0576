#include "support/proxy.hpp"

#include <poll.h>

#include <algorithm>
#include <array>
#include <deque>
#include <string_view>
#include <tuple>
#include <utility>

namespace idem::test {
namespace {

using std::chrono::steady_clock;

/// A simple query with a COMMIT, or a batch that executes (and does not just prepare) a statement
/// whose text or name ends in COMMIT.
bool carries_commit(std::string_view request) {
  using namespace std::string_view_literals;
  const auto has = [request](std::string_view part) {
    return request.find(part) != std::string_view::npos;
  };
  return request.starts_with('Q') ? has("COMMIT\0"sv) || has("COMMIT;"sv)
                                  : has("COMMIT\0"sv) && has("E\0\0\0\x09\0\0\0\0\0"sv);
}

struct delayed_reply {
  steady_clock::time_point due;
  std::string data;
};

timespec time_until(steady_clock::time_point due) {
  const auto left = std::max(std::chrono::nanoseconds{due - steady_clock::now()}, {}).count();
  return {.tv_sec = left / 1'000'000'000, .tv_nsec = left % 1'000'000'000};
}

}  // namespace

proxy::proxy(int server_port) : proxy{endpoint{}.via(server_port)} {}

proxy::proxy(endpoint server)
    : server_{std::move(server)}, acceptor_{[this] { accept_clients(); }} {}

proxy::~proxy() {
  listener_.shut_down();
  acceptor_.join();
  cut();
  stall(false);
  release_commits();
  links_.clear();
}

void proxy::on_commit(std::function<fate()> decide) {
  const std::lock_guard lock{decide_mutex_};
  decide_ = std::move(decide);
}

void proxy::on_next_commit(fate chosen) {
  on_commit([chosen]() mutable { return std::exchange(chosen, fate::pass); });
}

void proxy::release_commits() {
  holding_commits_ = false;
  holding_commits_.notify_all();
}

void proxy::cut() {
  const std::lock_guard lock{links_mutex_};
  for (const link &each : links_) {
    each.client.shut_down();
    each.server.shut_down();
  }
}

void proxy::stall(bool on) {
  stalled_ = on;
  stalled_.notify_all();
}

void proxy::accept_clients() {
  for (;;) {
    tcp_socket client = listener_.accept();
    if (!client.is_open()) {
      return;
    }
    if (refusing_) {
      continue;
    }
    tcp_socket server = tcp_socket::connect_to(server_port_);
    if (!server.is_open()) {
      continue;
    }
    const std::lock_guard lock{links_mutex_};
    links_.remove_if([](const link &each) { return each.ended.load(); });
    link &added = links_.emplace_back(std::move(client), std::move(server));
    added.forwarder = std::jthread{[this, &added] {
      forward(added);
      added.client.shut_down();
      added.server.shut_down();
      added.ended = true;
    }};
  }
}

void proxy::forward(link &between) {
  std::array<pollfd, 2> ends{
      {{between.client.descriptor(), POLLIN, 0}, {between.server.descriptor(), POLLIN, 0}}};
  std::deque<delayed_reply> replies;
  bool server_spoke_last = true;
  while (ends[1].fd >= 0 || !replies.empty()) {
    const timespec timeout = replies.empty() ? timespec{} : time_until(replies.front().due);
    if (ppoll(ends.data(), ends.size(), replies.empty() ? nullptr : &timeout, nullptr) < 0) {
      continue;
    }
    stalled_.wait(true);
    if (ends[0].revents != 0) {
      const std::string request = between.client.receive();
      if (request.empty()) {
        return;
      }
      round_trips_ += std::exchange(server_spoke_last, false) ? 1 : 0;
      if (!forward_request(between, request)) {
        return;
      }
    }
    if (ends[1].revents != 0) {
      if (std::string reply = between.server.receive(); reply.empty()) {
        ends[1].fd = -1;
      } else {
        replies.push_back({steady_clock::now() + delay_.load(), std::move(reply)});
      }
    }
    for (; !replies.empty() && replies.front().due <= steady_clock::now(); replies.pop_front()) {
      server_spoke_last = true;
      between.client.send(replies.front().data);
    }
  }
}

bool proxy::forward_request(link &between, const std::string &request) {
  const fate chosen = fate_of(request);
  if (chosen == fate::cut_before) {
    return false;
  }
  if (chosen == fate::cut_and_hold) {
    holding_commits_ = true;
    between.client.shut_down();
    holding_commits_.wait(true);
  }
  between.server.send(request);
  if (chosen != fate::pass) {
    // The server sends nothing until the whole batch is done.
    std::ignore = between.server.receive();
  }
  return chosen == fate::pass;
}

fate proxy::fate_of(const std::string &request) {
  if (!carries_commit(request)) {
    return fate::pass;
  }
  const std::lock_guard lock{decide_mutex_};
  return decide_ ? decide_() : fate::pass;
}

}  // namespace idem::test
