// Each way to move a database keeps all that the extension has stored.
#include <gtest/gtest.h>

#include <cstdlib>
#include <memory>

#include "keeps/shop.hpp"

namespace idem::test {
namespace {

struct shop_cluster : cluster {
  shop_cluster() : cluster{{"fsync=off", "wal_level=logical", "wal_retrieve_retry_interval=10ms"}} {
    shop::run_script(at(), "roles");
  }
};

std::string directory_of(const cluster &server) {
  return cluster_variable("IDEM_TEST_ROOT") + '/' + server.name();
}

void copy_by_script(const endpoint &from, const endpoint &to, const command &options = {}) {
  const std::string file = scratch_path("dump");
  command dump{"pg_dump", "--file=" + file, "--dbname=" + from.conninfo()};
  dump.insert(dump.end(), options.begin(), options.end());
  output_of(dump);
  output_of({"psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file=" + file, to.conninfo()});
}

void copy_by_archive(const endpoint &from, const endpoint &to, const std::string &format,
                     const std::string &jobs) {
  const std::string archive = scratch_path("dump");
  output_of(
      {"pg_dump", "--format=" + format, "--jobs=" + jobs, "--file=" + archive, from.conninfo()});
  output_of(
      {"pg_restore", "--exit-on-error", "--jobs=" + jobs, "--dbname=" + to.conninfo(), archive});
}

void copy_by_dump(const endpoint &from, const endpoint &to, const std::string &format) {
  if (format == "plain") {
    copy_by_script(from, to);
  } else {
    copy_by_archive(from, to, format, format == "directory" ? "3" : "1");
  }
}

TEST(Keeps, DumpsOfEveryFormatByOwnerAndBackupRole) {
  const shop_cluster source;
  const shop_cluster target;
  const endpoint original = shop::create(source);
  const lines rows = shop::stored_rows(original);
  for (const std::string format : {"plain", "custom", "directory"}) {
    for (const std::string role : {"shop_owner", "shop_backup"}) {
      SCOPED_TRACE(format + " dump by " + role);
      const endpoint copy = shop::create_database(target);
      copy_by_dump(original.as(role), copy, format);
      shop::expect_kept(copy, rows);
    }
  }
}

TEST(Keeps, DumpIntoAnotherEncodingAndBack) {
  const shop_cluster source;
  const shop_cluster target;
  const endpoint original = shop::create(source);
  const lines rows = shop::stored_rows(original);
  const endpoint latin = shop::create_database(target, "LATIN1");
  copy_by_script(original.as("shop_owner"), latin);
  const endpoint back = shop::create_database(source);
  copy_by_script(latin.as("shop_owner"), back);
  shop::expect_kept(latin, rows);
  shop::expect_kept(back, rows);
}

TEST(Keeps, BaseBackup) {
  const shop_cluster source;
  const endpoint original = shop::create(source);
  cluster restored = source.make_standby({"fsync=off"});
  restored.promote();
  shop::expect_kept(restored.at(original.database), shop::stored_rows(original));
}

void subscribe(const endpoint &copy, const endpoint &original) {
  copy_by_script(original, copy, {"--schema-only"});
  session{original}.exec("CREATE PUBLICATION moving FOR TABLES IN SCHEMA public, idem");
  session subscriber{copy};
  subscriber.exec("CREATE SUBSCRIPTION moving CONNECTION $$" + original.conninfo() +
                  "$$ PUBLICATION moving");
  subscriber.wait_for("SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel");
}

void cut_over(const endpoint &copy, const endpoint &original) {
  session{original}.exec("INSERT INTO memo VALUES ('last write', '')");
  session subscriber{copy};
  subscriber.wait_for("SELECT recall('last write') IS NOT NULL");
  subscriber.exec("DROP SUBSCRIPTION moving");
}

TEST(Keeps, LogicalReplicationByInitialCopyAndByStream) {
  const shop_cluster source;
  const shop_cluster target;
  for (const bool is_streamed : {false, true}) {
    SCOPED_TRACE(is_streamed ? "streamed" : "copied");
    const endpoint original = is_streamed ? shop::create_database(source) : shop::create(source);
    const endpoint copy = shop::create_database(target);
    if (is_streamed) {
      shop::run_script(original, "schema");
    }
    subscribe(copy, original);
    if (is_streamed) {
      shop::run_script(original, "data");
    }
    cut_over(copy, original);
    shop::expect_kept(copy, shop::stored_rows(original));
  }
}

// While this lasts, clusters are run by the programs in a directory.
class programs_from {
 public:
  explicit programs_from(const std::string &directory) { set_path(directory + ':' + path_); }
  programs_from(const programs_from &) = delete;
  programs_from &operator=(const programs_from &) = delete;
  ~programs_from() { set_path(path_); }

 private:
  // NOLINTNEXTLINE(concurrency-mt-unsafe): this suite starts no threads
  static void set_path(const std::string &path) { setenv("PATH", path.c_str(), 1); }

  std::string path_ = cluster_variable("PATH");
};

// From the version in IDEM_TEST_OLD_BINDIR, or else from the same one.
TEST(Keeps, UpgradeAndALaterDump) {
  const char *older = std::getenv("IDEM_TEST_OLD_BINDIR");  // NOLINT(concurrency-mt-unsafe)
  const std::string old_programs =
      older != nullptr ? older : output_of({"sh", "-c", "dirname \"$(command -v postgres)\""});
  auto old_version = std::make_unique<programs_from>(old_programs);
  shop_cluster source;
  const endpoint original = shop::create(source);
  const lines rows = shop::stored_rows(original);
  const std::string had_checksums = session{original}.value("SHOW data_checksums");
  const std::string old_number = session{original}.value("SHOW server_version_num");
  // PostgreSQL 15.20 puts this option on every table's columns, and 18.6 cannot restore it.
  if (older != nullptr) {
    session{original}.exec(
        "UPDATE pg_attribute SET attoptions = NULL WHERE attoptions::text LIKE '{pg_attver=%'");
  }
  source.stop();
  old_version.reset();

  cluster target{{"fsync=off"}};
  const std::string new_directory = directory_of(target);
  const bool checksums_differ = session{target.at()}.value("SHOW data_checksums") != had_checksums;
  EXPECT_EQ(session{target.at()}.value("SHOW server_version_num") != old_number, older != nullptr);
  target.stop();
  const std::string script = cluster_variable("IDEM_TEST_CLUSTER");
  if (checksums_differ) {
    output_of({script, "as-owner", "pg_checksums", "--disable", "--no-sync", new_directory});
  }
  process upgrade{command{
      script, "as-owner", "env", "--chdir=" + cluster_variable("IDEM_TEST_ROOT"), "pg_upgrade",
      "--no-sync", "--old-bindir=" + old_programs, "--old-datadir=" + directory_of(source),
      "--new-datadir=" + new_directory, "--old-port=" + std::to_string(source.port()),
      "--new-port=" + std::to_string(target.port())}};
  ASSERT_EQ(upgrade.wait(), 0) << upgrade.output()
                               << output_of({"find", new_directory, "-name",
                                             "pg_upgrade_dump_*.log", "-exec", "tail", "-n", "20",
                                             "{}", "+"});
  target.start();

  // pg_dump tells a user's grants from the extension's by a catalog that pg_upgrade rebuilds.
  const endpoint upgraded = target.at(original.database);
  const endpoint dumped = shop::create_database(target);
  copy_by_script(upgraded.as("shop_backup"), dumped);
  shop::expect_kept(upgraded, rows);
  shop::expect_kept(dumped, rows);
}

}  // namespace
}  // namespace idem::test
