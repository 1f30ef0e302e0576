#include "support/socket.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace idem::test {
namespace {

sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

sockaddr *generic(sockaddr_in &address) {
  return reinterpret_cast<sockaddr *>(&address);
}

int new_socket() {
  return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
}

}  // namespace

tcp_socket::tcp_socket(int descriptor) : descriptor_{descriptor} {
  const int on = 1;
  if (is_open()) {
    setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  }
}

tcp_socket::~tcp_socket() {
  if (is_open()) {
    close(descriptor_);
  }
}

tcp_socket tcp_socket::listen_anywhere() {
  tcp_socket listener{new_socket()};
  sockaddr_in address = loopback(0);
  if (bind(listener.descriptor_, generic(address), sizeof address) != 0 ||
      listen(listener.descriptor_, SOMAXCONN) != 0) {
    throw std::system_error{errno, std::generic_category(), "cannot listen on loopback"};
  }
  return listener;
}

tcp_socket tcp_socket::connect_to(int port) {
  tcp_socket made{new_socket()};
  sockaddr_in address = loopback(port);
  if (connect(made.descriptor_, generic(address), sizeof address) != 0) {
    return tcp_socket{-1};
  }
  return made;
}

int tcp_socket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(descriptor_, generic(address), &size);
  return ntohs(address.sin_port);
}

tcp_socket tcp_socket::accept() const {
  return tcp_socket{accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC)};
}

std::string tcp_socket::receive() const {
  std::array<char, 65536> buffer;
  const ssize_t size = recv(descriptor_, buffer.data(), buffer.size(), 0);
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

void tcp_socket::send(std::string_view data) const {
  ssize_t sent = 0;
  while (!data.empty() &&
         (sent = ::send(descriptor_, data.data(), data.size(), MSG_NOSIGNAL)) > 0) {
    data.remove_prefix(sent);
  }
}

void tcp_socket::shut_down() const {
  shutdown(descriptor_, SHUT_RDWR);
}

}  // namespace idem::test
