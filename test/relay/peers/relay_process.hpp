// The idem command, as its users run it.
#pragma once

#include "support/support.hpp"

namespace idem::test {

/// The command line of `idem` with these arguments.
[[nodiscard]] command idem_command(const command &arguments);

/// `idem relay` with a configuration file: `config` is TOML, less the line for the database.
class relay_process : public process {
 public:
  relay_process(const endpoint &source, const std::string &config);
  /// With its standard output sent to `output` instead.
  relay_process(const endpoint &source, const std::string &config,
                const std::filesystem::path &output);

  void wait_for_log(const std::string &text);
  /// The most memory that it has had resident, in bytes.
  [[nodiscard]] std::int64_t peak_memory() const;
};

/// The TOML of a route, with `more` lines of settings.
[[nodiscard]] std::string route_to(const std::string &url, const std::string &more = "");

/// A directory with cert.pem, self-signed for "localhost" alone, and its key.pem.
[[nodiscard]] const std::filesystem::path &certificate_directory();

}  // namespace idem::test
