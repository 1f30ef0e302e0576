// Stored digests and events mean the same in a database of any encoding.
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

// A relay reads UTF-8, so such an event would fail its every fetch.
TEST(Encoding, AnEventThatUtf8CannotHoldIsRefused) {
  session admin{cluster::shared().at()};
  for (const auto &[encoding, refusal] : {std::pair{"SQL_ASCII", "22021"}, {"WIN1252", "22P05"}}) {
    const std::string name = unique_name("encoding");
    admin.exec("CREATE DATABASE " + name + " TEMPLATE template0 LOCALE 'C' ENCODING " + encoding);
    {
      session db{cluster::shared().at(name)};
      db.exec("SET client_encoding = UTF8");
      db.exec("CREATE EXTENSION idem");
      for (const std::string call :
           {R"(idem_emit('t', E'\x81'))", R"(idem_emit('t', 'x', E'\x81'))",
            R"(idem_emit('t', 'x', headers => jsonb_build_object('h', E'\x81')))",
            R"(idem_event_prepare('t', E'\x81', 'shop'))",
            R"(idem_event_prepare('t', 'x', E'\x81'))"}) {
        EXPECT_EQ(db.sqlstate("SELECT " + call), refusal) << call;
      }
      db.exec(R"(SELECT idem_emit('t', 'café', 'clé'), idem_emit('t', '\x81'::bytea))");
      EXPECT_EQ(db.rows("SELECT key, payload, payload_bytes FROM idem_outbox_fetch()"),
                (lines{"clé|café|", R"(||\x81)"}));
    }
    admin.exec("DROP DATABASE " + name);
  }
}

}  // namespace
}  // namespace idem::test
