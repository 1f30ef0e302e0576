// A COMMIT that is cancelled while it waits for a synchronous standby is no success.
#include <gmock/gmock.h>

#include <future>

#include "idem/idem.hpp"
#include "support/support.hpp"

namespace idem::test {
namespace {

class CancelledCommit : public testing::Test {
 protected:
  CancelledCommit() { db.exec("SET synchronous_commit = local; CREATE EXTENSION idem"); }

  /// Returns when a wait for the standby has been cancelled and is over.
  void cancel_next_wait() {
    const std::string waits = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";
    db.wait_for("SELECT count(*) = 1 " + waits);
    const std::string began = db.value("SELECT query_start, pg_cancel_backend(pid) " + waits);
    db.wait_for(
        "SELECT count(*) = 0 " + waits + " AND query_start = split_part($1, '|', 1)::timestamptz",
        {began});
  }

  static void wait_for_complaint(const process &relay) {
    wait_until("the relay complains",
               [&] { return relay.errors().find("synchronous standby") != std::string::npos; });
  }

  cluster server{{"synchronous_standby_names=absent", "idem.auto_purge=off", "fsync=off"}};
  session db{server.at()};
};

TEST_F(CancelledCommit, LeavesTheClientInDoubt) {
  client pool{server.at().conninfo()};
  const auto write = [](pqxx::transaction_base &tx) { tx.exec("SELECT idem_emit('t', 1)"); };

  auto plain = std::async(std::launch::async, [&] { pool.transact(write); });
  cancel_next_wait();
  EXPECT_THROW(plain.get(), pqxx::in_doubt_error);

  auto keyed = std::async(std::launch::async, [&] { pool.run({.scope = "s", .key = "k"}, write); });
  cancel_next_wait();
  // It asks again, and the replay waits for the standby too.
  cancel_next_wait();
  EXPECT_THROW(keyed.get(), pqxx::in_doubt_error);
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.events"), 2);
}

TEST_F(CancelledCommit, LeavesARunOnTheCallersConnectionInDoubt) {
  pqxx::connection own{server.at().conninfo()};
  auto keyed = std::async(std::launch::async,
                          [&] { run(own, {.scope = "s", .key = "k"}, [](auto & /*tx*/) {}); });
  cancel_next_wait();
  EXPECT_THROW(keyed.get(), pqxx::in_doubt_error);

  // A transaction that asks for no standby is not in doubt.
  const reply local = run(own, {.scope = "s", .key = "local"}, [](pqxx::transaction_base &tx) {
    tx.exec("SET LOCAL synchronous_commit = local");
    return "done";
  });
  EXPECT_EQ(local.body, "done");
}

TEST_F(CancelledCommit, IsNotConfirmedByARowHelper) {
  db.exec("CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)");
  session retry{server.at()};
  for (const auto &[call, outcome] : {std::pair{R"(idem_insert('item', '{"id": 1}'))", "exists"},
                                      {R"(idem_delete('item', '{"id": 2}'))", "missing"}}) {
    retry.send(std::string{"SELECT outcome FROM "} + call);
    cancel_next_wait();
    EXPECT_EQ(retry.receive(), lines{outcome});
  }
}

TEST_F(CancelledCommit, IsNotMistakenForAStandbyThatIsNoLongerRequired) {
  db.exec("SELECT idem_once('s', 'k')");
  session retry{server.at()};
  retry.send("SELECT idem_once('s', 'k')");
  db.wait_for("SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'");
  db.exec("ALTER SYSTEM SET synchronous_standby_names = ''");
  db.exec("SELECT pg_reload_conf()");
  EXPECT_EQ(retry.receive(), lines{"f"});
}

TEST_F(CancelledCommit, OfAFetchDeliversNothing) {
  db.exec("SELECT idem_emit('t', 1)");
  const process relay{
      command{IDEM_COMMAND, "relay", "-d", server.at().conninfo(), "--to", "stdout:"}};
  cancel_next_wait();
  wait_for_complaint(relay);
  EXPECT_EQ(relay.output(), "");
}

TEST_F(CancelledCommit, InASinkKeepsTheEvent) {
  db.exec("CREATE FUNCTION handle(id text) RETURNS void LANGUAGE sql AS ''");
  database source;
  source.exec("SELECT idem_emit('t', 1)");
  const process relay{command{IDEM_COMMAND, "relay", "-d", source.conninfo(), "--to",
                              server.at().url(), "--handler", "handle"}};
  cancel_next_wait();
  wait_for_complaint(relay);
  EXPECT_EQ(source.number("SELECT count(*) FROM idem.events"), 1);
}

}  // namespace
}  // namespace idem::test
