#include "support/environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "support/process.hpp"
#include "support/socket.hpp"

namespace idem::test {

std::string cluster_variable(const char *name) {
  const char *value = std::getenv(name);
  if (value == nullptr || std::getenv("IDEM_TEST_CLUSTER") == nullptr) {
    throw std::runtime_error{"run this under \"test/scripts/cluster with\""};
  }
  return value;
}

std::int64_t setting(const char *variable, std::int64_t otherwise) {
  const char *value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? std::stoll(value) : otherwise;
}

std::string unique_name(std::string_view prefix) {
  static std::atomic<int> count;
  return std::string{prefix} + '_' + std::to_string(getpid()) + '_' + std::to_string(++count);
}

std::filesystem::path scratch_path(std::string_view prefix) {
  return std::filesystem::path{cluster_variable("IDEM_TEST_ROOT")} / unique_name(prefix);
}

std::filesystem::path write_scratch_file(std::string_view prefix, std::string_view content) {
  std::filesystem::path path = scratch_path(prefix);
  std::ofstream file{path, std::ios::binary};
  if (!(file << content << std::flush)) {
    throw std::runtime_error{"cannot write " + path.string()};
  }
  // Servers may run as another user; the scratch directory itself is closed to everyone else.
  std::filesystem::permissions(path, std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  return path;
}

std::string read_file(const std::filesystem::path &path) {
  const std::ifstream file{path, std::ios::binary};
  if (!file) {
    throw std::runtime_error{"cannot read " + path.string()};
  }
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

int free_port() {
  return std::stoi(output_of({cluster_variable("IDEM_TEST_CLUSTER"), "free-port"}));
}

bool is_listening(int port) {
  return tcp_socket::connect_to(port).is_open();
}

void wait_until(std::string_view what, const std::function<bool()> &condition,
                std::chrono::seconds limit) {
  using std::chrono::microseconds;
  const auto end = std::chrono::steady_clock::now() + limit;
  for (microseconds pause{500}; !condition(); pause = std::min(2 * pause, microseconds{20'000})) {
    if (std::chrono::steady_clock::now() > end) {
      throw std::runtime_error{"gave up waiting until " + std::string{what}};
    }
    std::this_thread::sleep_for(pause);
  }
}

void in_parallel(int count, const std::function<void(int)> &body) {
  std::vector<std::exception_ptr> failures(count);
  {
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int number = 0; number < count; ++number) {
      threads.emplace_back([&, number] {
        try {
          body(number);
        } catch (...) {
          failures[number] = std::current_exception();
        }
      });
    }
  }
  for (const std::exception_ptr &failure : failures) {
    if (failure) {
      std::rethrow_exception(failure);
    }
  }
}

}  // namespace idem::test
