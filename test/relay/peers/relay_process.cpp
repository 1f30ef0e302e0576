#include "relay/peers/relay_process.hpp"

namespace idem::test {

command idem_command(const command &arguments) {
  // A proxy that the user has set must not come between the relay and a server on loopback.
  command line{"env", "no_proxy=*", IDEM_COMMAND};
  line.insert(line.end(), arguments.begin(), arguments.end());
  return line;
}

namespace {

command relay_command(command line, const endpoint &source, const std::string &config) {
  const auto relay = idem_command(
      {"relay", "-d", source.conninfo(), "--config", write_scratch_file("relay", config)});
  line.insert(line.end(), relay.begin(), relay.end());
  return line;
}

}  // namespace

relay_process::relay_process(const endpoint &source, const std::string &config)
    : process{relay_command({}, source, config)} {}

relay_process::relay_process(const endpoint &source, const std::string &config,
                             const std::filesystem::path &output)
    : process{relay_command({"sh", "-c", R"(exec "$@" >"$0")", output}, source, config)} {}

void relay_process::wait_for_log(const std::string &text) {
  wait_until("the relay logs: " + text, [&] {
    const bool was_running = is_running();
    const bool found = errors().find(text) != std::string::npos;
    if (!found && !was_running) {
      throw std::runtime_error{"the relay exited:\n" + errors()};
    }
    return found;
  });
}

std::int64_t relay_process::peak_memory() const {
  return memory_figure(pid(), "VmHWM");
}

std::string route_to(const std::string &url, const std::string &more) {
  return "[[route]]\nto = '" + url + "'\n" + more + '\n';
}

const std::filesystem::path &certificate_directory() {
  static const auto directory = [] {
    auto made = scratch_path("certificate");
    std::filesystem::create_directory(made);
    output_of({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-nodes", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost",
               "-keyout", made / "key.pem", "-out", made / "cert.pem"});
    return made;
  }();
  return directory;
}

}  // namespace idem::test
