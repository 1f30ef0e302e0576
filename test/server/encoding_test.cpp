// Stored digests mean the same in a database of any encoding.
#include <gtest/gtest.h>

#include "support/support.hpp"

namespace idem::test {
namespace {

std::string digests_in(const std::string &encoding) {
  session admin{cluster::shared().at()};
  const std::string name = unique_name("encoding");
  admin.exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING " + encoding);
  std::string digests;
  {
    session db{cluster::shared().at(name)};
    db.exec("SET client_encoding = UTF8");
    db.exec("CREATE EXTENSION idem");
    // In LATIN1 "é" is the shortest key, and so the first; in UTF-8 it is the last.
    db.exec(R"(SELECT idem_claim('café', 'clé', '{"é": "à", "zz": 2, "ab": ["ü"]}'))");
    digests = db.value("SELECT digest, request FROM idem.record");
  }
  admin.exec("DROP DATABASE " + name);
  return digests;
}

TEST(Encoding, DigestsAreThoseOfUtf8) {
  const std::string expected = digests_in("UTF8");
  EXPECT_EQ(digests_in("LATIN1"), expected);
  EXPECT_EQ(digests_in("SQL_ASCII"), expected);
}

}  // namespace
}  // namespace idem::test
