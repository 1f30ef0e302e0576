// Child processes.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace idem::test {

/// The program, looked up on PATH, and its arguments. Begin with "env" to set variables.
using command = std::vector<std::string>;

/// A child with no input, whose output goes to scratch files. It is killed
/// when this is destroyed.
class process {
 public:
  explicit process(const command &arguments);
  /// Forks and runs `body`, for a client that is to be killed. It must open its own connections.
  explicit process(const std::function<void()> &body);
  process(const process &) = delete;
  process &operator=(const process &) = delete;
  ~process();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] bool is_running();
  void signal(int number = SIGTERM);
  /// The exit status, or 128 plus the signal that ended it.
  int wait();

  /// What it has written so far to its standard output, and to its standard error.
  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string errors() const;

 private:
  void reap(int options);

  std::filesystem::path output_;
  std::filesystem::path errors_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

/// Runs a command and returns its output without the last newline. Throws if it fails.
std::string output_of(const command &arguments);

/// In bytes, a line of /proc/PID/status such as VmHWM.
[[nodiscard]] std::int64_t memory_figure(pid_t process, const std::string &name);

/// Waits until a server accepts connections on a loopback port. Throws if it exits instead.
void wait_until_listening(process &server, int port);

}  // namespace idem::test
