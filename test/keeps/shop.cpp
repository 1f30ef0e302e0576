#include "keeps/shop.hpp"

#include <gmock/gmock.h>

namespace idem::test::shop {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

session connect_in_utf8(const endpoint &at) {
  session db{at};
  db.exec("SET client_encoding = UTF8");
  return db;
}

void expect_grants_kept(session &db) {
  EXPECT_THAT(
      db.rows("SELECT rolname, string_agg(level, ' ' ORDER BY level)"
              " FROM pg_roles, unnest('{app,relay,monitor,backup,admin}'::text[]) level"
              " WHERE rolname LIKE 'shop%'"
              " AND has_function_privilege(rolname, 'idem.level_' || level || '()', 'EXECUTE')"
              " GROUP BY 1 ORDER BY 1"),
      ElementsAre("shop_admin|admin", "shop_app|app", "shop_backup|backup", "shop_monitor|monitor",
                  "shop_owner|admin", "shop_relay|relay"));
  EXPECT_THAT(
      db.rows("SELECT rolname, bool_and(may_read) FROM pg_roles, idem.stored_relations() stored,"
              " has_table_privilege(rolname, stored, 'SELECT') may_read"
              " WHERE rolname LIKE 'shop%' GROUP BY 1 HAVING bool_or(may_read) ORDER BY 1"),
      ElementsAre("shop_admin|t", "shop_backup|t", "shop_owner|t"));
  EXPECT_EQ(db.value("SET ROLE shop_app; SELECT idem_once('consumer', 'by the app')"), "t");
  db.exec("SET ROLE shop_revoked");
  EXPECT_EQ(db.sqlstate("SELECT idem_once('consumer', 'by a stranger')"), "42501");
  // What was granted before can still be taken back.
  db.exec("SET ROLE shop_owner; SELECT idem_revoke('shop_app'); SET ROLE shop_app");
  EXPECT_EQ(db.sqlstate("SELECT idem_once('consumer', 'too late')"), "42501");
}

void expect_responses_kept(session &db) {
  const auto claim = [&](const std::string &key, const std::string &columns) {
    return db.value(
        "SELECT outcome, " + columns + R"( FROM idem_claim('café', $1, '{"zz": ["ü"], "é": 1}'))",
        {key});
  };
  EXPECT_EQ(claim("texte", "response, meta"), "replay|payé\t\\N\r\n\\.\n|{\"status\": 201}");
  EXPECT_EQ(claim("octets", "response_bytes"), "replay|\\x00ff0a5c");
  EXPECT_EQ(claim("nul", "response IS NULL"), "replay|t");
  EXPECT_EQ(claim("vide", "response = ''"), "replay|t");
  EXPECT_EQ(claim("énorme",
                  "response = (SELECT string_agg(md5(n::text) || repeat('é', 32), '')"
                  " FROM generate_series(1, 2000) n)"),
            "replay|t");
  EXPECT_EQ(db.value("SELECT outcome FROM idem_claim('café', 'texte', '{}')"), "mismatch");
  EXPECT_EQ(db.value("SELECT idem_once_each('consumer',"
                     " ARRAY(SELECT 'é' || n FROM generate_series(1, 501) n))"),
            "é501");
}

void expect_open_claims_kept(session &db) {
  const std::string claim = "SELECT outcome, attempt, step, state FROM idem_claim('café', $1)";
  EXPECT_EQ(db.value(claim, {"held"}), "in_progress|||");
  db.exec("SELECT idem_complete('café', 'held', attempt => 1)");
  EXPECT_EQ(db.value(claim, {"held"}), "replay|||");
  EXPECT_EQ(db.value(claim, {"released"}), "claimed|2||");
  EXPECT_EQ(db.value("SELECT key FROM idem.abandoned"), "abandoned");
  EXPECT_EQ(db.value(claim, {"abandoned"}), R"(resumed|2|débité|{"charge": "é"})");
}

void expect_tokens_and_barriers_kept(session &db) {
  EXPECT_EQ(db.value("SELECT idem_token_key('café', recall('fresh token'), 'zoé')"),
            db.value("SELECT recall('token key')"));
  const std::string consume = "SELECT idem_token_consume('café', recall($1), 'zoé', false)";
  EXPECT_EQ(db.value(consume, {"fresh token"}), "consumed");
  EXPECT_EQ(db.value(consume, {"spent token"}), "used");
  EXPECT_EQ(db.value(consume, {"sibling token"}), "used");

  const std::string pass = "SELECT idem_barrier($1, 'b', $2)";
  EXPECT_EQ(db.value(pass, {"réservé", "try"}), "duplicate");
  EXPECT_EQ(db.value(pass, {"réservé", "confirm"}), "run");
  EXPECT_EQ(db.value(pass, {"annulé", "try"}), "skip");
}

void expect_locks_kept(session &db) {
  EXPECT_EQ(db.value("SELECT idem_lock_acquire('clé', 'rival')"), "");
  EXPECT_EQ(db.value("SELECT idem_lock_renew('clé', recall('held fence')::bigint)"), "t");
  EXPECT_GT(db.number("SELECT idem_lock_acquire('freed', 'next')"),
            db.number("SELECT recall('freed fence')"));
}

// Delivers a topic's events, and returns the columns of each.
lines deliver(session &db, const std::string &topic, const std::string &columns = "payload") {
  lines delivered;
  for (;;) {
    const lines batch =
        db.rows("SELECT " + columns +
                    " FROM idem_outbox_fetch(ARRAY[$1]) WHERE idem_outbox_ack(ARRAY[receipt]) = 1",
                {topic});
    if (batch.empty()) {
      return delivered;
    }
    delivered.insert(delivered.end(), batch.begin(), batch.end());
  }
}

void expect_events_kept(session &db) {
  db.exec("SELECT idem_emit(t, 9, 'clé') FROM unnest('{backlog,leased,failing,dead}'::text[]) t");
  EXPECT_THAT(deliver(db, "backlog"), ElementsAre("1", "2", "3", "9"));
  EXPECT_THAT(deliver(db, "bytes", "payload_bytes, headers"), ElementsAre(R"(\x00ff|{"é": "à"})"));
  EXPECT_THAT(deliver(db, "lapsed", "payload, attempt"), ElementsAre("1|2", "2|1"));

  for (const char *waiting : {"delayed", "leased", "failing", "dead", "half"}) {
    EXPECT_THAT(deliver(db, waiting), IsEmpty()) << waiting;
  }
  EXPECT_THAT(db.rows("SELECT status, last_error, held_back FROM idem.events"
                      " WHERE status IN ('dead', 'delayed', 'retrying') ORDER BY status"),
              ElementsAre("dead|refusé|2", "delayed||0", "retrying|refusé|2"));

  EXPECT_EQ(db.number("SELECT idem_outbox_ack(ARRAY[recall('receipt')::bigint])"), 1);
  EXPECT_THAT(deliver(db, "leased"), ElementsAre("2", "9"));
  EXPECT_EQ(db.number("SELECT idem_outbox_retry(topic => 'dead')"), 1);
  EXPECT_THAT(deliver(db, "dead"), ElementsAre("1", "2", "9"));
}

void expect_event_checks_kept(session &db) {
  const std::string resolve = "SELECT idem_event_resolve(recall($1))";
  EXPECT_EQ(db.value(resolve, {"checkable"}), "committed");
  EXPECT_EQ(db.value(resolve, {"half message"}), "committed");
  EXPECT_EQ(db.sqlstate("SELECT idem_event_mark(recall('unmarked'))"), "ID003");
  EXPECT_EQ(db.value("SELECT origin, idem_event_confirm(id) FROM idem_event_unsettled()"),
            "dépôt|");
  EXPECT_THAT(deliver(db, "half"), ElementsAre("1"));
}

void expect_guarded_rows_kept(session &db) {
  EXPECT_EQ(db.value("SELECT outcome, version, data->'balance'"
                     R"( FROM idem_adjust('accounts', '{"id": "zoé"}', 'balance', -30, 'débit'))"),
            "duplicate|2|70");
  EXPECT_EQ(db.value("UPDATE accounts SET balance = 0 RETURNING version"), "3");

  EXPECT_EQ(db.sqlstate("INSERT INTO users VALUES (3, 'BOB@example.com')"), "23505");
  EXPECT_EQ(db.value(R"(SELECT data->>'deleted' FROM idem_delete('users', '{"id": 2}'))"), "Y");
  EXPECT_EQ(db.value(R"(SELECT outcome FROM idem_restore('users', '{"id": 1}'))"), "applied");
}

void expect_machines_kept(session &db) {
  EXPECT_THAT(deliver(db, "order.moved"), IsEmpty()) << "copying rows is no change of state";
  EXPECT_EQ(db.sqlstate("INSERT INTO orders VALUES ('new', 'paid')"), "23514");
  EXPECT_EQ(db.sqlstate("UPDATE orders SET state = 'paid' WHERE id = 'répété'"), "23514");
  EXPECT_EQ(db.value("SELECT outcome FROM"
                     R"( idem_transition('orders', '{"id": "répété"}', 'paying', ref => 'réf'))"),
            "duplicate");

  const std::string announced =
      "SELECT payload FROM idem_outbox_fetch('{order.stuck}', lease => '1 ms', wait => $1)";
  EXPECT_THAT(db.rows(announced, {"1 s"}), ElementsAre(testing::HasSubstr("coincé")));
  db.exec("UPDATE orders SET state = 'paid' WHERE id = 'coincé'");
  EXPECT_THAT(deliver(db, "order.moved"), ElementsAre(testing::HasSubstr("coincé")));
  EXPECT_EQ(db.number("SELECT count(*) FROM idem.events WHERE topic = 'order.stuck'"), 0);
  db.exec("UPDATE orders SET state = 'paying' WHERE id = 'répété'");
  EXPECT_THAT(db.rows(announced, {"1 s"}), ElementsAre(testing::HasSubstr("répété")));
}

}  // namespace

void run_script(const endpoint &at, const std::string &name) {
  output_of({"psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1",
             "--file=" IDEM_SOURCE_DIR "/test/keeps/" + name + ".sql",
             at.conninfo() + " client_encoding=UTF8"});
}

endpoint create_database(const cluster &home, const std::string &encoding) {
  const std::string name = unique_name("shop");
  session{home.at()}.exec("CREATE DATABASE " + name +
                          " OWNER shop_owner TEMPLATE template0 LOCALE 'C' ENCODING " + encoding);
  return home.at(name);
}

endpoint create(const cluster &home, const std::string &encoding) {
  endpoint made = create_database(home, encoding);
  run_script(made, "schema");
  run_script(made, "data");
  return made;
}

lines stored_rows(const endpoint &at) {
  session db = connect_in_utf8(at);
  lines all;
  for (const std::string &table : db.rows("SELECT idem.stored_relations()")) {
    const lines rows = db.rows(
        "SELECT $1 || left(t::text, 500), md5(convert_to(t::text, 'UTF8'))"
        " FROM " +
            table + " t ORDER BY 2",
        {table});
    EXPECT_FALSE(rows.empty()) << table << " needs rows in data.sql";
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

void expect_kept(const endpoint &copy, const lines &original_rows) {
  EXPECT_THAT(stored_rows(copy), testing::ContainerEq(original_rows));
  session db = connect_in_utf8(copy);
  db.exec("SET ROLE shop_owner");
  expect_responses_kept(db);
  expect_open_claims_kept(db);
  expect_tokens_and_barriers_kept(db);
  expect_locks_kept(db);
  expect_events_kept(db);
  expect_event_checks_kept(db);
  expect_guarded_rows_kept(db);
  expect_machines_kept(db);
  db.exec("RESET ROLE");
  expect_grants_kept(db);
}

}  // namespace idem::test::shop
