// Time and memory must grow no faster than the job, so each job runs at a size and at ten times it.
#include <algorithm>
#include <regex>
#include <string>
#include <vector>

#include "bench/load.hpp"

namespace idem::bench {
namespace {

/// `:n` is the size, and the view `numbers (i, k)` has that many integers and their texts.
struct sized_job {
  std::string what;
  int size;
  std::string setup;
  /// The body of a PL/pgSQL block, which may commit and use the record `r`.
  std::string work;
};

std::string for_each_number(const std::string &statements) {
  return "FOR i IN 1..:n LOOP " + statements + " END LOOP;";
}

std::vector<sized_job> key_jobs() {
  const std::string batch = "ARRAY(SELECT k FROM numbers)";
  const std::string claim_all = "PERFORM idem_claim('s', k, lease => '1 ms') FROM numbers;";
  return {
      {"`idem_once_each`, new keys", 20'000, "", "PERFORM idem_once_each('s', " + batch + ");"},
      {"`idem_once_each`, repeats", 20'000, "PERFORM idem_once_each('s', " + batch + ");",
       "PERFORM idem_once_each('s', " + batch + ");"},
      {"claims open at once, then completed", 10'000, "",
       claim_all + "PERFORM idem_complete('s', k, k) FROM numbers;"},
      {"claims, a savepoint each", 5000, "",
       for_each_number("BEGIN PERFORM idem_claim('s', i::text), idem_complete('s', i::text);"
                       " EXCEPTION WHEN OTHERS THEN RAISE; END;")},
      {"checkpoints of one claim", 2000, "PERFORM idem_claim('s', 'k');",
       for_each_number("PERFORM idem_checkpoint('s', 'k', i::text, attempt => 1); COMMIT;")},
      {"abandoned claims, listed and taken over", 5000, claim_all,
       "PERFORM idem_takeover(scope, key) FROM idem.abandoned;"},
      {"members of a request and its response", 40'000,
       "CREATE TABLE body AS SELECT jsonb_object_agg(k, i) AS json FROM numbers;",
       "PERFORM idem_claim('s', 'k', json), idem_complete('s', 'k', json) FROM body;"
       "PERFORM idem_claim('s', 'k', json) FROM body;"},
      {"expired keys, purged", 20'000, "PERFORM idem_once_each('s', " + batch + ", '1 us');",
       "PERFORM idem_purge();"},
      {"tokens of one intent", 5000, "",
       "PERFORM idem_token_consume('s', idem_token_issue('s', 'me', 'cart'), 'me', false)"
       " FROM numbers;"},
      {"barriers", 5000, "",
       "PERFORM idem_barrier('g', k, 'try'), idem_barrier('g', k, 'confirm') FROM numbers;"},
      {"locks held at once", 5000, "",
       "PERFORM idem_lock_check(k, idem_lock_acquire(k, 'me')) FROM numbers;"
       "PERFORM idem_lock_release(name, fence) FROM idem.locks;"},
      {"acquisitions of one lock", 2000, "",
       for_each_number("PERFORM idem_lock_release('l', idem_lock_acquire('l', i::text)); COMMIT;")},
  };
}

std::vector<sized_job> event_jobs() {
  const auto emit = [](const std::string &arguments) {
    return "PERFORM idem_emit(" + arguments + ") FROM numbers;";
  };
  const std::string fetch = " FROM idem_outbox_fetch(NULL, :n)";
  const std::string receipts = "ARRAY(SELECT receipt" + fetch + ")";
  const std::string kill = "PERFORM idem_outbox_nack(receipt, 'no', 'permanent')" + fetch + ";";
  const std::string drain =
      "WHILE idem_outbox_ack(ARRAY(SELECT receipt FROM idem_outbox_fetch())) > 0"
      " LOOP COMMIT; END LOOP;";
  return {
      {"events in one transaction", 20'000, "", emit("'t', k, k")},
      {"events in one fetch and ack", 6000, emit("'t', k, k"),
       "PERFORM idem_outbox_ack(" + receipts + ");"},
      {"events of one key, drained", 20'000, emit("'t', k, 'hot'"), drain},
      {"topics, drained", 1000, emit("k, k"), drain},
      {"delayed events, drained", 5000, emit("'t', k, delay => '1 us'"), drain},
      {"events renewed and released", 6000, emit("'t', k, k"),
       "SELECT " + receipts +
           " AS held INTO r; PERFORM idem_outbox_renew(r.held), idem_outbox_release(r.held);"},
      {"events acked one by one", 1000, emit("'t', k, k"),
       "PERFORM idem_outbox_ack(ARRAY[receipt])" + fetch + ";"},
      {"events of one key, acked one by one", 1000, emit("'t', k, 'hot'"),
       "LOOP FOR r IN SELECT receipt" + fetch +
           " LOOP PERFORM idem_outbox_ack(ARRAY[r.receipt]); COMMIT; END LOOP;"
           " EXIT WHEN NOT FOUND; END LOOP;"},
      {"events nacked", 1000, emit("'t', k, k"), kill},
      {"dead events, listed and retried", 2000, emit("'t', k, k") + kill,
       "PERFORM FROM idem.dead_events; PERFORM idem_outbox_retry(topic => 't');"},
      {"backlog, listed and counted", 20'000, emit("'t', k, k"),
       "PERFORM FROM idem.events; PERFORM FROM idem.health; PERFORM idem_outbox_topics();"},
      {"half messages", 2000, "",
       "PERFORM idem_event_prepare('t', k, 'here', check_after => '1 us') FROM numbers;"
       "PERFORM idem_event_confirm(id) FROM idem_event_unsettled();"},
      {"bytes of a payload, in hundreds", 15'000,
       "CREATE TABLE body AS SELECT string_agg(repeat(md5(k), 3), '') AS text FROM numbers;",
       "PERFORM idem_emit('t', text) FROM body;" + drain},
  };
}

std::vector<sized_job> row_jobs() {
  const std::string items =
      "CREATE TABLE items (id int PRIMARY KEY, n bigint DEFAULT 0, state text DEFAULT '1',"
      " deleted_at timestamptz); INSERT INTO items SELECT i FROM numbers;";
  const std::string row = "'items', jsonb_build_object('id', i)";
  const std::string ring =
      "(SELECT jsonb_object_agg(k, ARRAY[i % :n + 1, (i + 6) % :n + 1]) FROM numbers)";
  const std::string machine =
      R"(PERFORM idem_machine_define('items', 'state', '{"1": [2]}', topic => 't');)";
  return {
      {"rows updated in one transaction", 2000, items + "PERFORM idem_version_enable('items');",
       "PERFORM idem_update(" + row + R"(, 1, '{"n": 1}') FROM numbers;)"},
      {"refs of one row", 2000, items,
       for_each_number(R"(PERFORM idem_adjust('items', '{"id": 1}', 'n', 1, i::text); COMMIT;)")},
      {"rows of one `idem_delete`", 5000, items + "PERFORM idem_soft_delete_enable('items');",
       R"(PERFORM idem_delete('items', '{"n": 0}', max_rows => :n);)"},
      {"columns of an update", 100,
       "EXECUTE (SELECT format('CREATE TABLE wide (id int PRIMARY KEY, %s)',"
       " string_agg(format('%I int', k), ', ')) FROM numbers);"
       "PERFORM idem_version_enable('wide'); INSERT INTO wide SELECT generate_series(1, 200);",
       "PERFORM idem_update('wide', jsonb_build_object('id', id), 1,"
       " (SELECT jsonb_object_agg(k, i) FROM numbers)) FROM wide;"},
      {"states of a machine, defined, walked and drawn", 200, items,
       "PERFORM idem_machine_define('items', 'state', " + ring + ", '{1}');" +
           for_each_number(R"(PERFORM idem_transition('items', '{"id": 1}', (i % :n + 1)::text);)"
                           "COMMIT;") +
           "PERFORM idem_machine_diagram('items');"},
      {"rows of one `UPDATE` under a machine and a redrive", 2000, items + machine,
       "PERFORM idem_redrive_define('items', '1', '1 hour', 'stuck'); COMMIT;"
       "UPDATE items SET state = '2';"},
      {"rows of one `UPDATE` that a trigger changes again", 2000,
       items + machine +
           "CREATE FUNCTION next() RETURNS trigger LANGUAGE plpgsql AS"
           " 'BEGIN UPDATE items SET n = 1 WHERE id = NEW.id + 1; RETURN NULL; END';"
           "CREATE TRIGGER next AFTER UPDATE OF state ON items FOR EACH ROW EXECUTE FUNCTION "
           "next();",
       "UPDATE items SET state = '2';"},
      {"tables of an audit", 50,
       for_each_number("EXECUTE format('CREATE TABLE t%s (email text UNIQUE,"
                       " deleted_at timestamptz)', i);"),
       "PERFORM idem_audit();"},
  };
}

struct job_cost {
  double seconds;
  double megabytes;
};

/// In a new backend, whose peak of address space shows the most that the job allocated at once.
job_cost cost_of(const sized_job &job, int size) {
  const auto block = [size](const std::string &body) {
    return "DO $$ DECLARE r record; BEGIN " +
           std::regex_replace(body, std::regex{":n\\b"}, std::to_string(size)) + " END $$";
  };
  test::database db;
  db.exec("ALTER DATABASE " + db.name() + " SET idem.auto_purge = off");
  db.exec("ALTER DATABASE " + db.name() + " SET synchronous_commit = off");
  db.reconnect();
  db.exec(block("CREATE VIEW numbers AS SELECT i, i::text AS k FROM generate_series(1, :n) i;" +
                job.setup));
  db.reconnect();
  db.exec("DO $$ BEGIN PERFORM idem_lookup('s', 'loads the libraries'); END $$");
  const pid_t backend = PQbackendPID(db.raw());
  const std::int64_t before = test::memory_figure(backend, "VmPeak");
  const auto start = std::chrono::steady_clock::now();
  db.exec(block(job.work));
  return {seconds{std::chrono::steady_clock::now() - start}.count(),
          static_cast<double>(test::memory_figure(backend, "VmPeak") - before) / 1e6};
}

/// Caches and sorts make a linear job take somewhat over ten times as long. A quadratic one takes a
/// hundred times.
constexpr double most_growth = 15;

void check_growth(context &bench, const sized_job &job) {
  std::vector<double> time_growths;
  job_cost small{};
  job_cost large{};
  for (int round = 0; round < bench.chosen_pace().rounds; ++round) {
    small = cost_of(job, job.size);
    large = cost_of(job, 10 * job.size);
    time_growths.push_back(large.seconds / small.seconds);
  }
  const auto both = [](const job_cost &cost) {
    return format_figure(1000 * cost.seconds, milliseconds_each) + ", " +
           format_figure(cost.megabytes, megabytes);
  };
  // Memory comes in blocks, so less than a megabyte says nothing.
  const double memory_growth = large.megabytes / std::max(small.megabytes, 1.0);
  bench.report({.what = job.what + ", " + std::to_string(job.size),
                .ours = both(small),
                .rival = "tenfold: " + both(large),
                .rounds = time_growths,
                .in = {"×", false},
                .goal = most_growth});
  if (memory_growth > most_growth) {
    bench.report({.what = job.what + ", memory",
                  .ours = both(small),
                  .rival = "tenfold: " + both(large),
                  .rounds = {memory_growth},
                  .in = {"×", false},
                  .goal = most_growth});
  }
}

template <std::vector<sized_job> (*Jobs)()>
void check_jobs(context &bench) {
  for (const sized_job &job : Jobs()) {
    check_growth(bench, job);
  }
}

const row tenfold_keys_row{"tenfold-keys", "requests, tokens and locks at ten times the size",
                           check_jobs<key_jobs>};
const row tenfold_events_row{"tenfold-events", "the outbox at ten times the size",
                             check_jobs<event_jobs>};
const row tenfold_rows_row{"tenfold-rows", "guarded rows at ten times the size",
                           check_jobs<row_jobs>};

}  // namespace
}  // namespace idem::bench
