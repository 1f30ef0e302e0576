#include "support/pgbouncer.hpp"

#include <sstream>

#include "support/environment.hpp"

namespace idem::test {
namespace {

command pgbouncer_command(const endpoint &server, int port, int backends) {
  const auto users = write_scratch_file(
      "pgbouncer_users", '"' + server.user + "\" \"" + cluster_variable("PGPASSWORD") + "\"\n");
  std::ostringstream config;
  config << "[databases]\n"
         << "* = host=" << server.host << " port=" << server.port << " auth_user=" << server.user
         << "\n[pgbouncer]\n"
         << "listen_addr = 127.0.0.1\n"
         << "listen_port = " << port << "\n"
         << "unix_socket_dir =\n"
         << "auth_type = scram-sha-256\n"
         << "auth_file = " << users.string() << "\n"
         << "pool_mode = transaction\n"
         << "default_pool_size = " << backends << "\n"
         << "max_client_conn = 500\n"
         << "server_round_robin = 1\n";
  // Debian keeps it in sbin, which is not on an ordinary user's PATH.
  return {"env",
          "PATH=" + cluster_variable("PATH") + ":/usr/sbin",
          cluster_variable("IDEM_TEST_CLUSTER"),
          "as-owner",
          "pgbouncer",
          write_scratch_file("pgbouncer_config", config.str())};
}

}  // namespace

pgbouncer::pgbouncer(const cluster &server, int backends)
    : port_{free_port()}, process_{pgbouncer_command(server.at(), port_, backends)} {
  wait_until_listening(process_, port_);
}

}  // namespace idem::test
