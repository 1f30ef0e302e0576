// TCP on loopback.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace idem::test {

class tcp_socket {
 public:
  /// On a port that the system picks.
  [[nodiscard]] static tcp_socket listen_anywhere();
  /// Not open if the connection is refused.
  [[nodiscard]] static tcp_socket connect_to(int port);

  tcp_socket(tcp_socket &&other) noexcept : descriptor_{std::exchange(other.descriptor_, -1)} {}
  tcp_socket &operator=(tcp_socket &&) = delete;
  ~tcp_socket();

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] int port() const;

  /// Not open after shut_down().
  [[nodiscard]] tcp_socket accept() const;
  /// Empty at the end of the stream.
  [[nodiscard]] std::string receive() const;
  /// What cannot be sent is lost: the next receive() shows that the peer is gone.
  void send(std::string_view data) const;
  /// Ends the stream for the peer, and wakes any thread that waits on it here.
  void shut_down() const;

 private:
  explicit tcp_socket(int descriptor);

  int descriptor_;
};

}  // namespace idem::test
