// ALTER EXTENSION UPDATE leads to what a fresh install has.
#include <gmock/gmock.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "support/support.hpp"

namespace idem::test {
namespace {

// What is installed after `steps`, where a role was given every level before them.
lines installed(const std::string &version, const std::string &role, const std::string &steps) {
  database db;
  db.exec("DROP EXTENSION idem; CREATE EXTENSION idem VERSION '" + version + "'");
  db.exec(
      "SELECT idem_grant($1, level) FROM unnest('{app,relay,monitor,backup,admin}'::text[]) level",
      {role});
  db.exec(steps);
  lines facts = db.rows(read_file(IDEM_SOURCE_DIR "/test/keeps/describe.sql"));
  std::sort(facts.begin(), facts.end());
  return facts;
}

class Update : public testing::Test {
 protected:
  lines differences_after_update_from(const std::string &version) {
    const lines updated = installed(version, role_, "ALTER EXTENSION idem UPDATE");
    lines differences;
    std::set_symmetric_difference(fresh_.begin(), fresh_.end(), updated.begin(), updated.end(),
                                  std::back_inserter(differences));
    return differences;
  }

  // With a made-up earlier version, which is today's followed by `earlier`.
  lines differences_after(const std::string &earlier, const std::string &update) {
    const std::string version = unique_name("throwaway");
    const std::filesystem::path install = scripts_ / ("idem--" + version + ".sql");
    const std::filesystem::path step = scripts_ / ("idem--" + version + "--" + current_ + ".sql");
    std::ofstream{install} << read_file(scripts_ / ("idem--" + current_ + ".sql")) << earlier;
    std::ofstream{step} << update;
    lines differences = differences_after_update_from(version);
    std::filesystem::remove(install);
    std::filesystem::remove(step);
    return differences;
  }

  database db_;
  const std::string role_ = db_.make_role("");
  const std::string current_ =
      db_.value("SELECT extversion FROM pg_extension WHERE extname = 'idem'");
  const std::filesystem::path scripts_ =
      db_.value("SELECT setting || '/extension' FROM pg_config WHERE name = 'SHAREDIR'");
  const lines fresh_ = installed(current_, role_, "SELECT");
};

// A release's install script stays in extension/updates, so that there is something to update.
TEST_F(Update, FromEveryReleaseEqualsAFreshInstall) {
  for (const std::string &version :
       db_.rows("SELECT version FROM pg_available_extension_versions"
                " WHERE name = 'idem' AND version NOT LIKE 'throwaway%'")) {
    EXPECT_THAT(differences_after_update_from(version), testing::IsEmpty()) << "from " << version;
  }
}

TEST_F(Update, ACompleteScriptPasses) {
  EXPECT_THAT(differences_after("DROP INDEX idem.lock_expires_at_idx;",
                                "CREATE INDEX lock_expires_at_idx ON idem.lock (expires_at);"),
              testing::IsEmpty());
}

TEST_F(Update, EachKindOfOmissionIsFound) {
  const lines found = differences_after(
      "ALTER FUNCTION public.idem_forever STABLE;"
      "COMMENT ON FUNCTION public.idem_purge IS 'outdated';"
      "REVOKE EXECUTE ON FUNCTION public.idem_revoke FROM PUBLIC;"
      "DROP INDEX idem.lock_expires_at_idx;"
      "ALTER TABLE idem.lock ALTER owner DROP NOT NULL;"
      "ALTER VIEW idem.locks RESET (security_barrier);"
      "ALTER EXTENSION idem DROP TABLE idem.event; ALTER EXTENSION idem ADD TABLE idem.event;"
      "CREATE FUNCTION idem.leftover() RETURNS int RETURN 1;",
      "REVOKE ALL ON FUNCTION idem.level_app FROM PUBLIC;");
  for (const char *expected : {"idem_forever(): definition", "idem_purge(): comment outdated",
                               "idem_revoke(name): privilege", "idem.lock: index",
                               "idem.lock: column", "idem.locks: definition", "idem.event: dumped",
                               "idem.leftover(): member", "idem.level_app(): initial privilege"}) {
    EXPECT_THAT(found, testing::Contains(testing::HasSubstr(expected)));
  }
}

}  // namespace
}  // namespace idem::test
