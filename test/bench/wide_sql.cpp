// Every per-call function through pgbench and psql, against the plain SQL that a user would write.
#include <regex>
#include <string>
#include <vector>

#include "bench/load.hpp"
#include "bench/wide_tables.hpp"

namespace idem::bench {
namespace {

/// Scripts that pgbench and psql both run. :k is a new key each time.
struct script_pair {
  std::string what;
  std::string ours;
  std::string plain;
  int clients = usual_clients;
};

script_pair request_with(const std::string &what, const std::string &key, const std::string &body,
                         int clients = usual_clients) {
  return {"claim and complete, " + what,
          "BEGIN; SELECT outcome FROM idem_claim('s', " + key + ", to_jsonb(" + body + "));" +
              "SELECT idem_complete('s', " + key + ", " + body + "); COMMIT;",
          "BEGIN; INSERT INTO keys VALUES (" + key + ", md5(" + body +
              ")::uuid) ON CONFLICT DO NOTHING;" + "UPDATE keys SET response = " + body +
              " WHERE key = " + key + "; COMMIT;",
          clients};
}

std::vector<script_pair> script_pairs() {
  const std::string small = "'a small body'::text";
  const std::string kilobyte = "(SELECT body FROM bodies WHERE size = 1000)";
  const std::string megabyte = "(SELECT body FROM bodies WHERE size = 1000000)";
  const std::string add_key = "INSERT INTO keys VALUES (:k) ON CONFLICT DO NOTHING RETURNING true;";
  const std::string row = "'items', jsonb_build_object('id', :k::text)";
  const std::string hot_row = R"('items', '{"id": "hot"}')";
  const std::string add_row = "SELECT * FROM idem_insert(" + row + ");";
  const std::string add_plain_row =
      "INSERT INTO plain_items VALUES (:k) ON CONFLICT DO NOTHING RETURNING *;";
  const std::string hundred_keys = "SELECT :k::text || g FROM generate_series(1, 100) g";
  const std::string remove_key = "DELETE FROM keys WHERE key = :k;";
  const std::string version_row = "'versions', jsonb_build_object('id', :k::text)";
  const std::string emit_one = "SELECT idem_emit('flow', 'x');";
  const std::string receipts = "ARRAY(SELECT receipt FROM idem_outbox_fetch('{flow}', 1))";
  const std::string ack_one = "SELECT idem_outbox_ack(" + receipts + ");";
  const std::string plain_emit = "INSERT INTO leased (payload) VALUES ('x');";
  // One statement cannot change a row twice, so these only pick the row that a lease would.
  const std::string next_leased =
      " WHERE id = (SELECT id FROM leased ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED);";
  const std::string plain_ack = "DELETE FROM leased" + next_leased;
  const std::string plain_retry = "UPDATE leased SET until = now()" + next_leased;
  const std::string mark_and_emit =
      "WITH mark AS (INSERT INTO keys VALUES (:k)) INSERT INTO queue (topic, payload)"
      " VALUES ('t', 'x');";
  const auto emit_with = [](const std::string &what, const std::string &body) -> script_pair {
    return {"`idem_emit`, " + what, "SELECT idem_emit('t', " + body + ", :k);",
            "INSERT INTO queue (topic, key, payload) VALUES ('t', :k, " + body + ") RETURNING id;"};
  };
  return {
      request_with("small", ":k", small),
      request_with("1 kB bodies", ":k", kilobyte),
      request_with("1 MB bodies", ":k", megabyte),
      request_with("1,000-byte keys", "rpad(:k, 1000, 'x')", small),
      request_with("64 clients", ":k", small, 64),
      {"replays of one hot key", "SELECT * FROM idem_claim('s', 'hot');",
       "INSERT INTO keys VALUES ('hot') ON CONFLICT DO NOTHING; SELECT * FROM keys WHERE key = "
       "'hot';"},
      {"`idem_lookup`", "SELECT * FROM idem_lookup('s', 'hot');",
       "SELECT * FROM keys WHERE key = 'hot';"},
      {"claim, checkpoint, renew, release",
       "SELECT * FROM idem_claim('s', :k); SELECT idem_checkpoint('s', :k, 'a', attempt => 1);"
       "SELECT idem_renew('s', :k, attempt => 1); SELECT idem_release('s', :k, 1);",
       add_key + "UPDATE keys SET step = 'a', expires_at = now() + '1 day' WHERE key = :k;"
                 "UPDATE keys SET expires_at = now() + '1 day' WHERE key = :k;"
                 "UPDATE keys SET expires_at = now() WHERE key = :k;"},
      {"`idem_once`", "SELECT idem_once('s', :k);", add_key},
      {"`idem_once_each`, 100 keys",
       "SELECT * FROM idem_once_each('s', ARRAY(" + hundred_keys + "));",
       "INSERT INTO keys " + hundred_keys + " ON CONFLICT DO NOTHING RETURNING key;"},
      {"claim, takeover and forget",
       "SELECT * FROM idem_claim('s', :k, lease => '1 us'); SELECT * FROM idem_takeover('s', :k);"
       "SELECT idem_forget('s', :k);",
       add_key + "UPDATE keys SET expires_at = now() + '1 day' WHERE key = :k RETURNING *;" +
           remove_key},
      {"`idem_barrier`", "SELECT idem_barrier(:k, 'b', 'try');", add_key},
      {"token issue and key", "SELECT idem_token_key('s', idem_token_issue('s', :k, 'cart'), :k);",
       "INSERT INTO keys VALUES (sha256(:k::text::bytea)::text) RETURNING key;"},
      {"token issue and consume", "SELECT idem_token_consume('s', idem_token_issue('s', :k), :k);",
       "INSERT INTO keys VALUES (sha256(:k::text::bytea)::text), (:k) RETURNING key;"},
      {"lock acquire and release",
       "SELECT idem_lock_acquire(:k, 'me'); SELECT idem_lock_release(:k, idem_lock_acquire(:k, "
       "'me'));",
       add_key + remove_key},
      {"lock acquire, renew and check",
       "SELECT idem_lock_renew(:k, fence), idem_lock_check(:k, fence) FROM idem_lock_acquire(:k, "
       "'me') fence;",
       add_key},
      {"`idem_insert`", add_row, add_plain_row},
      {"`idem_get`", "SELECT * FROM idem_get(" + hot_row + ");",
       "SELECT * FROM plain_items WHERE id = 'hot';"},
      {"insert, delete and restore",
       add_row + "SELECT * FROM idem_delete(" + row + "); SELECT * FROM idem_restore(" + row + ");",
       add_plain_row + "UPDATE plain_items SET deleted_at = now() WHERE id = :k RETURNING *;"
                       "UPDATE plain_items SET deleted_at = NULL WHERE id = :k RETURNING *;"},
      {"insert and update",
       "SELECT * FROM idem_insert(" + version_row + "); SELECT * FROM idem_update(" + version_row +
           R"(, 1, '{"n": 1}');)",
       "INSERT INTO plain_versions VALUES (:k) ON CONFLICT DO NOTHING RETURNING *;"
       "UPDATE plain_versions SET n = 1, version = 2 WHERE id = :k AND version = 1 RETURNING *;"},
      {"`idem_lock_row`, one hot row", "SELECT * FROM idem_lock_row(" + hot_row + ");",
       "SELECT * FROM plain_items WHERE id = 'hot' FOR UPDATE;"},
      {"`idem_adjust`, one hot row", "SELECT * FROM idem_adjust(" + hot_row + ", 'n', 1, :k);",
       "UPDATE plain_items SET n = n + 1 WHERE id = 'hot' RETURNING *;"},
      {"insert and transition, 200 states",
       add_row + "SELECT * FROM idem_transition(" + row + ", '7');",
       add_plain_row +
           "UPDATE plain_items SET state = 7 WHERE id = :k AND state IN (0, 6) RETURNING *;"},
      emit_with("small", small),
      emit_with("1 MB", megabyte),
      {"emit, fetch and ack of one event", emit_one + ack_one, plain_emit + plain_ack},
      {"emit, renew, release and ack of one event",
       emit_one + "SELECT idem_outbox_renew(held), idem_outbox_release(held) FROM (SELECT " +
           receipts + " OFFSET 0) fetched (held);" + ack_one,
       plain_emit + plain_retry + plain_ack},
      {"emit, nack and ack of one event",
       emit_one +
           "SELECT idem_outbox_nack(receipt, 'no', retry_after => '0')"
           " FROM idem_outbox_fetch('{flow}', 1);" +
           ack_one,
       plain_emit + plain_retry + plain_ack},
      {"checkable emit and resolve",
       "SELECT idem_event_resolve(idem_emit('t', 'x', checkable => true));", mark_and_emit},
      {"half message: prepare and cancel",
       "SELECT idem_event_cancel(idem_event_prepare('t', 'x', 'here'));", mark_and_emit},
      {"half message: prepare, mark, confirm",
       "SELECT idem_event_mark(id), idem_event_confirm(id) FROM idem_event_prepare('t', 'x', "
       "'here') id;",
       mark_and_emit},
  };
}

measure in_pgbench(const test::endpoint &app, const std::string &script, int clients) {
  return pgbench(app,
                 "\\set k random(1, 4000000000000000000)\n" +
                     std::regex_replace(script, std::regex{";"}, ";\n"),
                 clients);
}

/// One psql reading a file, whose length follows the rate of the round before.
measure in_psql(const test::endpoint &app, const std::string &script, int /*clients*/) {
  return [=, rate = 100.0](seconds length) mutable {
    const int count = 1 + static_cast<int>(rate * length.count());
    const std::regex key{":k\\b"};
    std::string text = "SELECT clock_timestamp() AS start \\gset\n\\o /dev/null\n";
    for (int i = 0; i < count; ++i) {
      text += std::regex_replace(script, key, '\'' + random_uuid() + '\'') + '\n';
    }
    text += "\\o\nSELECT extract(epoch FROM clock_timestamp() - :'start');";
    rate = count /
           std::stod(test::output_of({"psql", "-XAtq", "--set=ON_ERROR_STOP=1", "--file",
                                      test::write_scratch_file("psql", text), app.conninfo()}));
    return sample{rate};
  };
}

void compare_scripts(context &bench, const std::string &tool, decltype(in_pgbench) through) {
  const test::endpoint app = bench.role("admin");
  bench.db().exec(wide_tables);
  for (const script_pair &pair : script_pairs()) {
    if (pair.clients == usual_clients || through == in_pgbench) {
      bench.compare(pair.what + ", " + tool, per_second, through(app, pair.ours, pair.clients),
                    {{"plain SQL", through(app, pair.plain, pair.clients)}});
    }
  }
}

const row wide_pgbench_row{"wide-pgbench", "every function through pgbench, on many inputs",
                           [](context &bench) { compare_scripts(bench, "pgbench", in_pgbench); }};
const row wide_psql_row{"wide-psql", "every function through psql, on many inputs",
                        [](context &bench) { compare_scripts(bench, "psql", in_psql); }};

}  // namespace
}  // namespace idem::bench
