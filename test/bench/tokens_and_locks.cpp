// Tokens and locks, against the same promises in hand-written SQL, and against Redis.
#include <memory>
#include <string>
#include <vector>

#include "bench/load.hpp"
#include "bench/redis.hpp"

namespace idem::bench {
namespace {

/// Two statements, each a transaction. Both see a fresh name as $1; the second sees the first's
/// result as $2, and returns true.
struct statement_pair {
  std::string table;
  std::string first;
  std::string second;
};

const statement_pair idem_tokens{"idem.record", "SELECT idem_token_issue('form', $1)",
                                 "SELECT idem_token_consume('form', $2, $1) = 'consumed'"};

// As ours: only a hash is stored, a spent token is told from an unknown one, and expiry is indexed.
const statement_pair hand_written_tokens{
    "tokens",
    "WITH made AS (SELECT gen_random_uuid()::text AS token), stored AS ("
    "  INSERT INTO tokens SELECT sha256(token::bytea), now() + '1 hour', false, 'form', $1 FROM "
    "made)"
    "SELECT token FROM made",
    "UPDATE tokens SET used = true WHERE hash = sha256($2::text::bytea) AND scope = 'form'"
    " AND subject = $1 AND NOT used AND expires_at > clock_timestamp() RETURNING true"};

const statement_pair idem_locks{"idem.lock", "SELECT idem_lock_acquire($1, $1)",
                                "SELECT idem_lock_release($1, $2)"};

const statement_pair hand_written_locks{
    "locks",
    "INSERT INTO locks AS l VALUES (nextval('fences'), clock_timestamp() + '30 s', $1, $1)"
    " ON CONFLICT (name) DO UPDATE SET fence = nextval('fences'), owner = excluded.owner,"
    " expires_at = excluded.expires_at WHERE l.expires_at <= clock_timestamp() RETURNING fence",
    "DELETE FROM locks WHERE name = $1 AND fence = $2 AND expires_at > clock_timestamp()"
    " RETURNING true"};

// The least that any two durable statements cost.
const statement_pair bare_commits{"bare", "INSERT INTO bare VALUES ($1) RETURNING ''",
                                  "INSERT INTO bare VALUES ($1::text || $2) RETURNING true"};

void create_rival_tables(test::session &db) {
  db.exec(R"(
    CREATE TABLE tokens (hash bytea PRIMARY KEY, expires_at timestamptz NOT NULL,
                         used boolean NOT NULL, scope text NOT NULL, subject text)
      WITH (fillfactor = 90);
    CREATE INDEX ON tokens (expires_at);
    CREATE TABLE bare (name text);
    CREATE SEQUENCE fences;
    GRANT USAGE ON fences TO PUBLIC;
    CREATE TABLE locks (fence bigint NOT NULL, expires_at timestamptz NOT NULL,
                        name text COLLATE "C" PRIMARY KEY, owner text NOT NULL))");
}

measure from_clients(const test::endpoint &app, const statement_pair &pair) {
  auto sessions = std::make_shared<std::vector<test::session>>();
  for (int client = 0; client < usual_clients; ++client) {
    sessions->emplace_back(app).prepare("first", pair.first);
    sessions->back().prepare("second", pair.second);
  }
  return rate_of([sessions](int client) {
    test::session &db = sessions->at(client);
    const std::string name = random_uuid();
    const std::string result = db.run_prepared("first", {name}).at(0);
    if (db.run_prepared("second", {name, result}).at(0) != "t") {
      throw std::runtime_error{"the second statement failed"};
    }
  });
}

/// Microseconds for a pair in a PL/pgSQL loop, without the network and the commits.
measure inside_server(test::session &owner, const test::endpoint &app, const statement_pair &pair,
                      const std::string &result_type) {
  const std::string name = test::unique_name("pairs");
  auto db = std::make_shared<test::session>(app);
  // The two parameters are variables that the statements can name as $1 and $2.
  db->exec("CREATE FUNCTION " + name + "(text, " + result_type +
           ") RETURNS float8 LANGUAGE plpgsql AS $$ DECLARE"
           "  names text[] := ARRAY(SELECT gen_random_uuid()::text FROM generate_series(1, 1000));"
           "  done boolean; started timestamptz := clock_timestamp();"
           " BEGIN FOREACH $1 IN ARRAY names LOOP " +
           pair.first + " INTO STRICT $2;" + pair.second +
           " INTO STRICT done; ASSERT done; END LOOP;"
           " RETURN 1000 * extract(epoch FROM clock_timestamp() - started); END $$");
  return [&owner, db, name, table = pair.table](seconds length) {
    owner.exec("TRUNCATE " + table);
    return mean_of([&] { return std::stod(db->value("SELECT " + name + "(NULL, NULL)")); })(length);
  };
}

/// SET NX, then a script that deletes the key only if it has the value.
measure through_redis(const redis_server &redis) {
  auto connections = std::make_shared<std::vector<redis_connection>>();
  for (int client = 0; client < usual_clients; ++client) {
    connections->emplace_back(redis);
  }
  const std::string script =
      connections->front()
          .call({"SCRIPT", "LOAD",
                 "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1])"})
          .value();
  return rate_of([connections, script](int client) {
    const std::string name = random_uuid();
    connections->at(client).call({"SET", name, name, "NX", "PX", "30000"}).value();
    connections->at(client).call({"EVALSHA", script, "1", name, name}).value();
  });
}

void compare_pairs(context &bench, const std::string &what, const statement_pair &ours,
                   const statement_pair &theirs, const std::string &result_type) {
  const test::endpoint app = bench.role();
  create_rival_tables(bench.db());
  const redis_server redis{{"--appendonly", "yes", "--appendfsync", "always"}};
  bench.compare(what, per_second, from_clients(app, ours),
                {{"hand-written", from_clients(app, theirs), 1.5},
                 {"two inserts without an index: the limit", from_clients(app, bare_commits)},
                 {"Redis, `appendfsync always`", through_redis(redis)}});
  bench.compare(what + ", time inside the server", microseconds_each,
                inside_server(bench.db(), app, ours, result_type),
                {{"hand-written", inside_server(bench.db(), app, theirs, result_type)}});
}

const row tokens_row{"tokens", "issuing and consuming a token", [](context &bench) {
                       compare_pairs(bench, "token issue and consume", idem_tokens,
                                     hand_written_tokens, "text");
                     }};
const row locks_row{"locks", "acquiring and releasing a lock", [](context &bench) {
                      compare_pairs(bench, "lock acquire and release", idem_locks,
                                    hand_written_locks, "bigint");
                    }};

}  // namespace
}  // namespace idem::bench
