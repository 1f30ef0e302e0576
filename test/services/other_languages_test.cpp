// Runs the blocks of docs/other-languages.md.
#include <gmock/gmock.h>

#include <filesystem>

#include "support/support.hpp"

namespace {

std::vector<std::string> blocks_in(const std::string &language) {
  const std::string page = idem::test::read_file(IDEM_SOURCE_DIR "/docs/other-languages.md");
  const std::string fence = "```" + language + '\n';
  std::vector<std::string> blocks;
  for (auto at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
    at += fence.size();
    blocks.push_back(page.substr(at, page.find("```", at) - at));
  }
  return blocks;
}

class OtherLanguages : public testing::Test {
 protected:
  OtherLanguages() { db.exec(blocks_in("sql").at(0)); }

  /// Runs a program twice: it must pay once, and print the same response both times.
  void expect_one_payment(idem::test::command program) {
    program.insert(program.begin(), {"env", "PGDATABASE=" + db.name()});
    idem::test::output_of(program);
    const std::string stored = db.value("SELECT response FROM idem.record");
    EXPECT_THAT(stored, testing::HasSubstr("payment"));
    EXPECT_THAT(idem::test::output_of(program), testing::EndsWith(stored));
    EXPECT_EQ(db.number("SELECT count(*) FROM payments"), 1);
  }

  void expect_one_payment_from_psql(const std::string &script) {
    expect_one_payment({"psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-f",
                        idem::test::write_scratch_file("script", script)});
  }

  idem::test::database db;
};

TEST_F(OtherLanguages, Psql) {
  expect_one_payment_from_psql(blocks_in("sql").at(1));
}

TEST_F(OtherLanguages, PlPgSql) {
  expect_one_payment_from_psql(blocks_in("sql").at(2));
}

TEST_F(OtherLanguages, Python) {
  // The system's Python is the one that has the system's psycopg.
  expect_one_payment({"/usr/bin/python3", "-c", blocks_in("python").at(0)});
}

TEST_F(OtherLanguages, Node) {
  const std::filesystem::path directory = IDEM_NODE_DIR;
  const std::filesystem::path driver = directory / "node_modules/pg";
  const std::filesystem::path debians_driver = "/usr/share/nodejs/pg";
  create_directories(driver.parent_path());
  if (!exists(driver) && exists(debians_driver)) {
    create_directory_symlink(debians_driver, driver);
  } else if (!exists(driver)) {
    idem::test::output_of({"npm", "install", "--prefix", directory, "--no-save", "--no-audit",
                           "--no-fund", "--no-package-lock", "--ignore-scripts", "pg@8.13.1"});
  }
  const std::filesystem::path script = directory / "pay.mjs";
  copy_file(idem::test::write_scratch_file("pay", blocks_in("js").at(0)), script,
            std::filesystem::copy_options::overwrite_existing);
  expect_one_payment({"node", script});
}

}  // namespace
