// Every per-call function through pgbench and psql, against the plain SQL that a user would write.
#include <regex>
#include <string>
#include <vector>

#include "bench/load.hpp"

namespace idem::bench {
namespace {

/// Scripts that pgbench and psql both run. :k is a new key each time.
struct script_pair {
  std::string what;
  std::string ours;
  std::string plain;
  int clients = usual_clients;
};

constexpr const char *wide_tables = R"(
  CREATE TABLE keys (key text PRIMARY KEY, digest uuid, response text, step text,
                     expires_at timestamptz NOT NULL DEFAULT now() + '7 days');
  CREATE INDEX ON keys (expires_at);
  CREATE TABLE queue (seq bigserial PRIMARY KEY, id uuid DEFAULT gen_random_uuid(), topic text, key text,
                      payload text, due_at timestamptz DEFAULT now());
  GRANT USAGE ON queue_seq_seq TO PUBLIC;
  CREATE TABLE items (id text PRIMARY KEY, n bigint NOT NULL DEFAULT 0, state int NOT NULL DEFAULT 0,
                      deleted_at timestamptz);
  CREATE TABLE plain_items (LIKE items INCLUDING ALL);
  INSERT INTO items VALUES ('hot'); INSERT INTO plain_items VALUES ('hot');
  CREATE TABLE bodies AS SELECT size, (SELECT left(string_agg(md5(g::text), ''), size)
                                       FROM generate_series(0, size / 32) g) AS body
                         FROM unnest('{1000, 1000000}'::int[]) size;
  SELECT idem_soft_delete_enable('items');
  SELECT idem_machine_define('items', 'state', jsonb_object_agg(g, ARRAY[(g + 1) % 200, (g + 7) % 200]))
  FROM generate_series(0, 199) g;
  SELECT idem_once('s', 'hot'); INSERT INTO keys VALUES ('hot'))";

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
      {"`idem_barrier`", "SELECT idem_barrier(:k, 'b', 'try');", add_key},
      {"token issue and key", "SELECT idem_token_key('s', idem_token_issue('s', :k, 'cart'), :k);",
       "INSERT INTO keys VALUES (sha256(:k::text::bytea)::text) RETURNING key;"},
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
      {"half message: prepare, mark, confirm",
       "SELECT idem_event_mark(id), idem_event_confirm(id) FROM idem_event_prepare('t', 'x', "
       "'here') id;",
       "WITH mark AS (INSERT INTO keys VALUES (:k)) INSERT INTO queue (topic, payload) VALUES "
       "('t', 'x');"},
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
  const test::endpoint app = bench.role();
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
