#include "support/cluster.hpp"

#include <filesystem>

#include "support/environment.hpp"
#include "support/process.hpp"

namespace idem::test {
namespace {

constexpr const char *shared_cluster_name = "main";

std::string run_cluster_script(command arguments, const std::vector<std::string> &more) {
  arguments.insert(arguments.begin(), cluster_variable("IDEM_TEST_CLUSTER"));
  arguments.insert(arguments.end(), more.begin(), more.end());
  return output_of(arguments);
}

}  // namespace

const cluster &cluster::shared() {
  static const cluster first{shared_cluster_name, std::stoi(cluster_variable("PGPORT"))};
  return first;
}

cluster::cluster(const settings &overrides)
    : name_{unique_name("cluster")},
      port_{std::stoi(run_cluster_script({"start", name_}, overrides))} {}

cluster cluster::make_standby(const settings &overrides) const {
  const std::string name = unique_name("standby");
  return {name, std::stoi(run_cluster_script({"standby", name, std::to_string(port_)}, overrides))};
}

cluster::~cluster() {
  if (name_ == shared_cluster_name) {
    return;
  }
  try {
    const auto directory = std::filesystem::path{cluster_variable("IDEM_TEST_ROOT")} / name_;
    if (std::filesystem::exists(directory / "postmaster.pid")) {
      crash();
    }
    std::filesystem::remove_all(directory);
  } catch (const std::exception &) {
    // The script cleans up what is left when the run ends.
  }
}

endpoint cluster::at(const std::string &database) const {
  return {cluster_variable("PGHOST"), port_, database, cluster_variable("PGUSER")};
}

std::string cluster::log() const {
  return read_file(cluster_variable("IDEM_TEST_ROOT") + '/' + name_ + ".log");
}

void cluster::crash() {
  control({"stop", "--mode=immediate"});
}

void cluster::stop() {
  control({"stop", "--mode=fast"});
}

void cluster::start() {
  control({"start"});
}

void cluster::promote() {
  control({"promote"});
}

void cluster::control(const std::vector<std::string> &arguments) const {
  run_cluster_script({"ctl", name_}, arguments);
}

}  // namespace idem::test
