#include "doorbell.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace idem::cli {

doorbell::doorbell() {
  if (pipe(pipe_.data()) != 0) {
    throw std::system_error{errno, std::generic_category(), "could not create a pipe"};
  }
  for (const int end : pipe_) {
    fcntl(end, F_SETFL, O_NONBLOCK);
  }
}

doorbell::~doorbell() {
  for (const int end : pipe_) {
    close(end);
  }
}

void doorbell::ring() const {
  // It can only fail on a full pipe, and then the bell is ringing already.
  [[maybe_unused]] const auto written = write(write_end(), "!", 1);
}

void doorbell::reset() const {
  std::array<char, 64> rings{};
  while (read(read_end(), rings.data(), rings.size()) == std::ssize(rings)) {
  }
}

void doorbell::wait(std::chrono::milliseconds timeout, int other) const {
  std::array watched{pollfd{.fd = read_end(), .events = POLLIN, .revents = 0},
                     pollfd{.fd = other, .events = POLLIN, .revents = 0}};
  poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
}

}  // namespace idem::cli
