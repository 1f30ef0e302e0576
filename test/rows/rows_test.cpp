// The client's row calls, and what takes several connections or programs to show.
#include <gmock/gmock.h>

#include <idem/idem.hpp>

#include "support/support.hpp"

namespace {

using namespace std::literals;
namespace rows = idem::rows;
namespace test = idem::test;
using enum rows::outcome;

class Rows : public testing::Test {
 protected:
  Rows() {
    db.exec(R"(
      CREATE TABLE t (id int PRIMARY KEY, gone int, n int DEFAULT 0, state text DEFAULT 'new');
      ALTER TABLE t DROP gone;
      INSERT INTO t VALUES (1);
      SELECT idem_version_enable('t'), idem_soft_delete_enable('t'),
             idem_machine_define('t', 'state', '{"new": ["paid"]}', '{new}'))");
  }

  test::database db;
  idem::client client{db.conninfo()};
  const rows::address first{"t", R"({"id": 1})"};
};

TEST_F(Rows, EachWrapperReportsItsOutcome) {
  client.transact([&](pqxx::transaction_base &tx) {
    EXPECT_EQ(rows::insert(tx, "t", R"({"id": 1, "n": 5})", {.compare = {{"id"}}}).outcome, exists);
    EXPECT_EQ(rows::update(tx, first, 1, R"({"n": 2})").version, 2);
    EXPECT_EQ(rows::update(tx, first, 1, "{}", {.or_fail = false}).outcome, stale);
    EXPECT_EQ(rows::lock(tx, first, {.expect = R"({"n": 2})"}).outcome, locked);
    EXPECT_EQ(rows::adjust(tx, first, "n", -3, "a", {.or_fail = false}).outcome, refused);
    EXPECT_EQ(rows::adjust(tx, first, "n", "-3", "a", {.min = {}}).outcome, applied);
    EXPECT_EQ(rows::transition(tx, first, "paid", {.from_state = "new"}).outcome, applied);
    EXPECT_EQ(rows::remove(tx, first).outcome, applied);
    EXPECT_EQ(rows::restore(tx, first).outcome, applied);
    EXPECT_THAT(rows::get(tx, first).data.value(), testing::HasSubstr(R"("n": -1)"));
    EXPECT_EQ(rows::remove_matching(tx, {"t", R"({"state": "paid"})"}, 5).size(), 1U);
  });
  EXPECT_THROW(client.update(first, [](const rows::result &) { return "{}"; }),
               idem::failed_outcome);
}

TEST_F(Rows, UpdateLosesNoWrite) {
  test::in_parallel(4, [&](int) {
    for (int i = 0; i < 25; ++i) {
      client.update(first, [](const rows::result &current) {
        const std::string &data = current.data.value();
        const int n = std::stoi(data.substr(data.find(R"("n": )") + 5));
        return R"({"n": )" + std::to_string(n + 1) + "}";
      });
    }
  });
  EXPECT_EQ(db.value("SELECT n, version FROM t"), "100|101");
}

TEST_F(Rows, UpdateCanDeclineAndGivesUpAtItsDeadline) {
  EXPECT_EQ(client.update(first, [](const rows::result &) { return std::nullopt; }).outcome, found);
  const auto overtaken = [&](const rows::result &) {
    db.exec("UPDATE t SET n = 7");
    return R"({"n": 1})";
  };
  EXPECT_THROW(client.update(first, overtaken, {.retry_deadline = 0s}), idem::failed_outcome);
  EXPECT_EQ(db.number("SELECT n FROM t"), 7);
}

TEST_F(Rows, RacingRefsApplyOnceAtEachIsolationLevel) {
  using enum idem::isolation;
  const std::array levels{read_committed, read_committed, repeatable_read, serializable};
  test::in_parallel(levels.size(), [&](int thread) {
    for (int ref = 0; ref < 100; ++ref) {
      (void)client.transact(
          [&](auto &tx) { return rows::adjust(tx, first, "n", 1, std::to_string(ref)); },
          {.isolation = levels.at(thread)});
    }
  });
  EXPECT_EQ(db.number("SELECT n FROM t"), 100);
}

TEST_F(Rows, DumpAndRestoreKeepSettingsAndRefs) {
  db.exec(R"(
    CREATE TABLE dropped (id int PRIMARY KEY, n int); INSERT INTO dropped VALUES (1, 0);
    SELECT idem_adjust('dropped', '{"id": 1}', 'n', 1, 'a'); DROP TABLE dropped;
    SELECT idem_adjust('t', '{"id": 1}', 'n', 1, 'a');
    SELECT idem_transition('t', '{"id": 1}', 'paid', ref => 'a');
    SELECT idem_redrive_define('t', 'paid', '1 hour', 'stuck');
    ALTER TABLE t RENAME n TO amount; ALTER TABLE t RENAME state TO phase;
    ALTER TABLE t RENAME version TO rev; ALTER TABLE t RENAME TO renamed)");
  const std::string dump = test::scratch_path("dump");
  test::database copy;
  copy.exec("DROP EXTENSION idem");
  test::output_of({"pg_dump", "-Fc", "-f", dump, "-d", db.direct().conninfo()});
  test::output_of({"pg_restore", "--exit-on-error", "-d", copy.direct().conninfo(), dump});

  const auto outcome = [&](const std::string &function, const std::string &rest) {
    return copy.value("SELECT outcome, version FROM " + function + R"(('renamed', '{"id": 1}')" +
                      rest + ")");
  };
  EXPECT_EQ(outcome("idem_adjust", ", 'amount', 1, 'a'"), "duplicate|3");
  EXPECT_EQ(outcome("idem_transition", ", 'paid', ref => 'a'"), "duplicate|3");
  EXPECT_EQ(copy.sqlstate("UPDATE renamed SET phase = 'new'"), "23514");
  EXPECT_EQ(copy.number("SELECT count(*) FROM idem.event_schedule"), 1);
  EXPECT_EQ(outcome("idem_delete", ""), "applied|4");
  EXPECT_EQ(copy.number("SELECT count(*) FROM idem.event_schedule"), 0);
}

// A writer that had to wait for a whole index build would run into its lock_timeout, because an
// open transaction holds the build up until a thousand more rows are in.
TEST_F(Rows, TheAuditsFixRunsBesideWriters) {
  db.exec(R"(
    CREATE TABLE users (id serial PRIMARY KEY, email text, deleted boolean DEFAULT false,
                        UNIQUE (email, deleted)))");
  const std::string script = test::write_scratch_file(
      "writers",
      "INSERT INTO users (email) VALUES (floor(random() * 5000)) ON CONFLICT DO NOTHING");
  test::process writers{test::command{"env", "PGOPTIONS=-c lock_timeout=20s", "pgbench", "-n",
                                      "-c2", "-T600", "-f", script, db.direct().conninfo()}};
  const auto wait_for_writes = [&] {
    db.wait_for("SELECT last_value > $1::bigint + 1000 FROM users_id_seq",
                {db.value("SELECT last_value FROM users_id_seq")});
  };
  const auto fix = [&] { return db.rows("SELECT unnest(fix) FROM idem_audit()"); };
  test::session mender{db.direct()};
  test::session slow{db.direct()};

  slow.exec("BEGIN; LOCK users IN ROW EXCLUSIVE MODE");
  const test::lines failing = fix();
  mender.send(failing.at(0));
  db.wait_for("SELECT count(*) > 0 FROM pg_index WHERE NOT indisvalid");
  wait_for_writes();
  db.exec("SELECT pg_cancel_backend($1)", {std::to_string(PQbackendPID(mender.raw()))});
  EXPECT_THROW(mender.receive(), test::sql_failure);
  slow.exec("COMMIT");
  EXPECT_EQ(mender.sqlstate(failing.at(1)), "55000");
  wait_for_writes();

  for (const std::string &statement : fix()) {
    mender.exec(statement);
  }
  wait_for_writes();
  EXPECT_TRUE(writers.is_running()) << writers.errors();
  EXPECT_THAT(fix(), testing::IsEmpty());
  EXPECT_EQ(db.number("SELECT count(*) - count(DISTINCT email) FROM users"), 0);
}

}  // namespace
