// What an event costs inside the server, and how that holds up behind what cannot be delivered.
#include <string>

#include "bench/load.hpp"

namespace idem::bench {
namespace {

constexpr int events_a_batch = 500;

/// PL/pgSQL for one contender. `emit_one` sees `event_key` and `body`; `emit_all` sees `keys` and
/// `body`. `fetch` reads the payloads into `bytes`, and `ack` follows it in another transaction.
struct event_queue {
  std::string emit_one;
  std::string emit_all;
  std::string fetch;
  std::string ack;
  /// Makes it as good as new.
  std::string empty;
};

const event_queue idem_queue{
    "PERFORM idem_emit('payment.created', body, event_key);",
    "PERFORM idem_emit('payment.created', body, k) FROM unnest(keys) k;",
    "SELECT array_agg(receipt), sum(octet_length(payload)) INTO handles, bytes"
    " FROM idem_outbox_fetch(NULL, cardinality(keys));",
    "PERFORM idem_outbox_ack(handles);", "TRUNCATE idem.event, idem.event_lease"};

/// It keeps no order among a key's events, which spares it work. Leasing is a heap-only update.
constexpr const char *skip_locked_table = R"(
  CREATE TABLE queued (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    attempts int NOT NULL DEFAULT 0,
    topic text NOT NULL,
    key text,
    payload text NOT NULL
  ) WITH (fillfactor = 50))";

const event_queue skip_locked_queue{
    "INSERT INTO queued (topic, key, payload) VALUES ('payment.created', event_key, body);",
    "INSERT INTO queued (topic, key, payload) SELECT 'payment.created', unnest(keys), body;",
    "WITH leased AS (UPDATE queued SET leased_until = now() + '30 s', attempts = attempts + 1"
    "  WHERE ctid = ANY (ARRAY(SELECT ctid FROM queued WHERE leased_until < now()"
    "    ORDER BY id LIMIT cardinality(keys) FOR UPDATE SKIP LOCKED)) RETURNING id, payload)"
    " SELECT array_agg(id), sum(octet_length(payload)) INTO handles, bytes FROM leased;",
    "DELETE FROM queued WHERE id = ANY (handles);", "TRUNCATE queued"};

/// The least that a row for each event costs: an insert, an index entry, a read and a delete.
constexpr const char *bare_table =
    "CREATE TABLE bare (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, payload text)";

const event_queue bare_queue{
    "INSERT INTO bare (payload) VALUES (body);",
    "INSERT INTO bare (payload) SELECT body FROM unnest(keys);",
    "SELECT ARRAY[min(id), max(id)], sum(octet_length(payload)) INTO handles, bytes FROM bare"
    " WHERE id > coalesce(handles[2], 0);",
    "DELETE FROM bare WHERE id BETWEEN handles[1] AND handles[2];", "TRUNCATE bare"};

constexpr const char *new_pgq_queue =
    "SELECT pgq.create_queue('q'), pgq.register_consumer('q', 'relay'),"
    " pgq.set_queue_config('q', 'ticker_max_count', '1')";

const event_queue pgq_queue{
    "PERFORM pgq.insert_event('q', 'payment.created', body, event_key, NULL, NULL, NULL);",
    "PERFORM pgq.insert_event('q', 'payment.created', body, k, NULL, NULL, NULL)"
    " FROM unnest(keys) k;",
    "PERFORM pgq.ticker('q'); COMMIT; handles := ARRAY[pgq.next_batch('q', 'relay')];"
    "SELECT sum(octet_length(ev_data)) INTO bytes FROM pgq.get_batch_events(handles[1]);",
    "PERFORM pgq.finish_batch(handles[1]);",
    std::string{"SELECT pgq.drop_queue('q', true);"} + new_pgq_queue};

const event_queue pgque_queue{
    "PERFORM pgque.insert_event('q', 'payment.created', body, event_key, NULL, NULL, NULL);",
    "PERFORM pgque.send_batch('q', 'payment.created', array_fill(body, ARRAY[cardinality(keys)]));",
    "PERFORM pgque.ticker('q'); COMMIT; handles := ARRAY[pgque.next_batch('q', 'relay')];"
    "SELECT sum(octet_length(ev_data)) INTO bytes FROM pgque.get_batch_events(handles[1]);",
    "PERFORM pgque.finish_batch(handles[1]);",
    "SELECT pgque.drop_queue(queue_name, true) FROM pgque.queue;"
    "SELECT pgque.create_queue('q'), pgque.register_consumer('q', 'relay'),"
    " pgque.set_queue_config('q', 'ticker_max_count', '1')"};

const event_queue pgmq_queue{
    "PERFORM pgmq.send('q', to_jsonb(body));",
    "PERFORM pgmq.send_batch('q', array_fill(to_jsonb(body), ARRAY[cardinality(keys)]));",
    "SELECT array_agg(msg_id), sum(octet_length(message #>> '{}')) INTO handles, bytes"
    " FROM pgmq.read('q', 30, cardinality(keys));",
    "PERFORM pgmq.delete('q', handles);", "SELECT pgmq.create('q'); SELECT pgmq.purge_queue('q')"};

std::string one_by_one(const event_queue &queue) {
  return "FOREACH event_key IN ARRAY keys LOOP " + queue.emit_one + " END LOOP;";
}

/// Makes a procedure that passes batches through a queue, and returns a function that calls it
/// and gives the microseconds an event. Commits do not wait for the disk.
auto timed_batches(test::session &db, const event_queue &queue, const std::string &emit) {
  const std::string name = test::unique_name("batches");
  db.exec("SET synchronous_commit = off");
  db.exec(
      "CREATE PROCEDURE " + name +
      "(batches int, size int, OUT microseconds float8) LANGUAGE plpgsql AS $$ DECLARE"
      "  keys text[] := ARRAY(SELECT gen_random_uuid()::text FROM generate_series(1, size));"
      "  body text := repeat('x', 60); event_key text; handles bigint[]; bytes bigint;"
      "  started timestamptz := clock_timestamp();"
      " BEGIN FOR batch IN 1..batches LOOP " +
      emit + " COMMIT; " + queue.fetch + " COMMIT; " + queue.ack +
      " COMMIT; ASSERT bytes = size * octet_length(body); END LOOP;"
      "  microseconds := 1e6 * extract(epoch FROM clock_timestamp() - started) / batches / size;"
      " END $$");
  return [&db, name](std::int64_t batches = 20) {
    return std::stod(db.value("CALL " + name + '(' + std::to_string(batches) + ", " +
                              std::to_string(events_a_batch) + ", NULL)"));
  };
}

void compare_queues(context &bench) {
  test::database &db = bench.db();
  db.exec(std::string{"CREATE EXTENSION pgq;"} + skip_locked_table + ';' + bare_table + ';' +
          new_pgq_queue);
  // Plans that are made on an empty table would stay sequential scans.
  db.exec("SET enable_seqscan = off");
  for (const bool is_one_by_one : {true, false}) {
    const auto time = [&](const event_queue &queue) {
      return mean_of([&, timed = timed_batches(
                             db, queue, is_one_by_one ? one_by_one(queue) : queue.emit_all)] {
        db.exec(queue.empty);
        return timed();
      });
    };
    std::vector<rival> rivals{{"SKIP LOCKED with leases", time(skip_locked_queue), 3},
                              {"PgQ", time(pgq_queue), 1.5}};
    // Debian has neither of these, so they take part only if --setup has put them there.
    for (const auto &[name, queue] : {std::pair{"pgmq", &pgmq_queue}, {"PgQue", &pgque_queue}}) {
      if (db.value("SELECT to_regnamespace($1) IS NOT NULL", {name}) == "t") {
        rivals.push_back({name, time(*queue), 3});
      }
    }
    rivals.push_back({"a table with no leases, keys or ids: the limit", time(bare_queue)});
    bench.compare(std::string{"emit, fetch and ack in batches of 500, time inside the server, "} +
                      (is_one_by_one ? "a statement an emit" : "500 emits a statement"),
                  microseconds_each, time(idem_queue), rivals);
  }
}

std::int64_t many_events() {
  return test::setting("IDEM_BENCH_EVENTS", 1'000'000);
}

/// Against the same traffic in a new database.
void compare_with_unburdened(context &bench, const std::string &what) {
  test::database unburdened;
  const auto time = [](test::session &db) {
    return mean_of(timed_batches(db, idem_queue, one_by_one(idem_queue)));
  };
  bench.compare("emit, fetch and ack " + what, microseconds_each, time(bench.db()),
                {{"without", time(unburdened), 0.9}});
}

void compare_under_old_snapshot(context &bench) {
  test::session reader{bench.db().direct()};
  reader.exec("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT");
  timed_batches(bench.db(), idem_queue, idem_queue.emit_all)(many_events() / events_a_batch);
  compare_with_unburdened(bench,
                          "under a snapshot held for " + std::to_string(many_events()) + " events");
}

void compare_one_key(context &bench) {
  test::database &db = bench.db();
  const std::string count = std::to_string(many_events());
  const auto fill = [&](const std::string &key) {
    db.exec(idem_queue.empty);
    db.exec("SELECT count(idem_emit('payment.created', repeat('x', 60), " + key +
            ")) FROM generate_series(1, " + count + ") n");
  };
  // The second fetch is a relay's look for more while a batch is out.
  db.exec(R"(
    CREATE PROCEDURE drain(events int, OUT microseconds float8) LANGUAGE plpgsql AS $$
    DECLARE
      started timestamptz := clock_timestamp();
      receipts bigint[];
      done int := 0;
    BEGIN
      WHILE done < events LOOP
        receipts := ARRAY(SELECT receipt FROM idem_outbox_fetch(NULL, 500));
        COMMIT;
        receipts := receipts || ARRAY(SELECT receipt FROM idem_outbox_fetch(NULL, 500));
        COMMIT;
        done := done + idem_outbox_ack(receipts);
        COMMIT;
      END LOOP;
      microseconds := 1e6 * extract(epoch FROM clock_timestamp() - started) / events;
    END $$;
    SET synchronous_commit = off)");
  const auto drain = [&](const std::string &key) -> measure {
    return [&, key](seconds /*length*/) {
      fill(key);
      return sample{std::stod(db.value("CALL drain(" + count + ", NULL)"))};
    };
  };
  bench.compare("fetch and ack of " + count + " events of one key", microseconds_each,
                drain("'hot'"), {{"a key each", drain("n::text")}});

  fill("'hot'");
  db.exec("SELECT idem_outbox_nack(receipt, 'no', 'permanent') FROM idem_outbox_fetch(NULL, 1)");
  compare_with_unburdened(bench, "beside " + count + " events behind a dead one");
}

const row outbox_time_row{"outbox-time", "emit, fetch and ack inside the server", compare_queues};
const row outbox_snapshot_row{"outbox-snapshot",
                              "under a snapshot held for a million events, or IDEM_BENCH_EVENTS",
                              compare_under_old_snapshot};
const row outbox_key_row{"outbox-key", "one key with a million events, or IDEM_BENCH_EVENTS",
                         compare_one_key, row::runs::only_by_name};

}  // namespace
}  // namespace idem::bench
