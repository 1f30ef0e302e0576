#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <system_error>

#include "support/environment.hpp"

namespace idem::test {

process::process(const command &arguments)
    : output_{write_scratch_file("output", "")}, errors_{write_scratch_file("errors", "")} {
  std::vector<char *> pointers;
  for (const std::string &argument : arguments) {
    pointers.push_back(const_cast<char *>(argument.c_str()));
  }
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, output_.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDERR_FILENO, errors_.c_str(), O_WRONLY, 0);
  const int failure = posix_spawnp(&pid_, pointers[0], &files, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  if (failure != 0) {
    throw std::system_error{failure, std::generic_category(), "cannot start " + arguments[0]};
  }
}

process::process(const std::function<void()> &body)
    : output_{write_scratch_file("output", "")}, errors_{write_scratch_file("errors", "")} {
  std::fflush(nullptr);
  pid_ = fork();
  if (pid_ < 0) {
    throw std::system_error{errno, std::generic_category(), "fork"};
  }
  if (pid_ > 0) {
    return;
  }
  dup2(open(output_.c_str(), O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
  dup2(open(errors_.c_str(), O_WRONLY | O_CLOEXEC), STDERR_FILENO);
  int status = 0;
  try {
    body();
  } catch (const std::exception &failure) {
    std::fputs(failure.what(), stderr);
    status = 1;
  }
  std::fflush(nullptr);
  // No destructors: the databases and servers belong to the parent.
  _exit(status);
}

process::~process() {
  signal(SIGKILL);
  wait();
  std::error_code ignored;
  std::filesystem::remove(output_, ignored);
  std::filesystem::remove(errors_, ignored);
}

bool process::is_running() {
  reap(WNOHANG);
  return !status_;
}

void process::signal(int number) {
  if (is_running()) {
    kill(pid_, number);
  }
}

int process::wait() {
  while (!status_) {
    reap(0);
  }
  return *status_;
}

std::string process::output() const {
  return read_file(output_);
}

std::string process::errors() const {
  return read_file(errors_);
}

void process::reap(int options) {
  int status = 0;
  if (!status_ && waitpid(pid_, &status, options) == pid_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
}

std::string output_of(const command &arguments) {
  process child{arguments};
  if (child.wait() != 0) {
    throw std::runtime_error{arguments[0] + " failed:\n" + child.output() + child.errors()};
  }
  std::string output = child.output();
  if (output.ends_with('\n')) {
    output.pop_back();
  }
  return output;
}

std::int64_t memory_figure(pid_t process, const std::string &name) {
  const std::string status = read_file("/proc/" + std::to_string(process) + "/status");
  return std::stoll(status.substr(status.find(name + ':') + name.size() + 1)) * 1024;
}

void wait_until_listening(process &server, int port) {
  wait_until("a server listens on port " + std::to_string(port), [&] {
    if (!server.is_running()) {
      throw std::runtime_error{"the server exited:\n" + server.output() + server.errors()};
    }
    return is_listening(port);
  });
}

}  // namespace idem::test
