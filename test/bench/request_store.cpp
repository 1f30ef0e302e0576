// What a key costs inside the server: time, WAL and disk, and how they hold up over time and size.
#include <algorithm>
#include <array>
#include <string>

#include "bench/load.hpp"
#include "bench/request_rivals.hpp"

namespace idem::bench {
namespace {

/// The SQL of one contender. The statements see `k` or `keys`, `request` and `response_text`.
struct key_store {
  std::string table;
  std::string one_request;
  std::string one_batch;
};

const std::string scope_literal = std::string{"'"} + request_scope + "'";

const key_store idem_store{
    "idem.record",
    "SELECT outcome INTO STRICT answer FROM idem_claim(" + scope_literal +
        ", k, request);"
        "IF answer = 'claimed' THEN PERFORM idem_complete(" +
        scope_literal +
        ", k, response_text);"
        "END IF;",
    "SELECT count(*) INTO answer FROM idem_once_each(" + scope_literal + ", keys);"};

const key_store hand_written_store{
    "request_keys",
    "INSERT INTO request_keys (scope, key, digest, expires_at) VALUES (" + scope_literal +
        ", k, md5(request_text)::uuid, now() + '7 days') ON CONFLICT DO NOTHING;"
        "IF FOUND THEN UPDATE request_keys SET response = response_text WHERE scope = " +
        scope_literal + " AND key = k; END IF;",
    "WITH fresh AS (INSERT INTO request_keys (scope, key, expires_at) SELECT " + scope_literal +
        ", unnest(keys), now() + '7 days' ON CONFLICT DO NOTHING RETURNING key)"
        " SELECT count(*) INTO answer FROM fresh;"};

std::string for_each_key(const std::string &statements) {
  return "FOREACH k IN ARRAY keys LOOP " + statements + " END LOOP;";
}

/// Makes a procedure that runs `statements` on new keys, and returns the CALL of it. That gives the
/// microseconds a key, not counting the making of the keys.
std::string timed_call(test::session &db, const std::string &statements, int key_count) {
  const std::string name = test::unique_name("timed");
  db.exec(
      "CREATE PROCEDURE " + name +
      "(key_count int, request_text text, response_text text, OUT microseconds float8)"
      " LANGUAGE plpgsql AS $$ DECLARE"
      "  keys text[] := ARRAY(SELECT gen_random_uuid()::text FROM generate_series(1, key_count));"
      "  request jsonb := request_text; k text; answer text;"
      "  started timestamptz := clock_timestamp();"
      " BEGIN " +
      statements +
      "  microseconds := 1e6 * extract(epoch FROM clock_timestamp() - started) / key_count;"
      " END $$");
  return "CALL " + name + '(' + std::to_string(key_count) + ", '" + request_body + "', '" +
         response_body + "', NULL)";
}

double size_of(test::session &db, const key_store &store) {
  return std::stod(db.value("SELECT pg_total_relation_size($1)", {store.table}));
}

void compare_server_time(context &bench) {
  test::session app{bench.role()};
  create_request_tables(bench.db());
  const auto time = [&](const std::string &statements) {
    return mean_of(
        [&app, call = timed_call(app, statements, 1000)] { return std::stod(app.value(call)); });
  };
  // A fast contender would otherwise go on to fill a bigger table than a slow one.
  const auto from_empty = [&](const key_store &store, const std::string &statements) -> measure {
    return [&, timed = time(statements)](seconds length) {
      bench.db().exec("TRUNCATE " + store.table);
      return timed(length);
    };
  };
  const auto requests = [&](const key_store &store) {
    return from_empty(store, for_each_key(store.one_request));
  };
  const auto batches = [&](const key_store &store) { return from_empty(store, store.one_batch); };

  bench.compare("claim and complete, time inside the server", microseconds_each,
                requests(idem_store), {{"hand-written", requests(hand_written_store), 2.5}});
  bench.compare("`idem_once_each`, 1,000 keys, time a key", microseconds_each, batches(idem_store),
                {{"hand-written", batches(hand_written_store), 2}});
}

struct footprint {
  double wal;
  double disk;
};

footprint footprint_of(context &bench, test::session &app, const key_store &store,
                       const std::string &after_each) {
  constexpr int key_count = 20'000;
  test::database &db = bench.db();
  const std::string call = timed_call(app, for_each_key(store.one_request + after_each), key_count);
  db.exec("TRUNCATE " + store.table);
  const double empty_size = size_of(db, store);
  const std::string start = db.value("SELECT pg_current_wal_insert_lsn()");
  app.exec(call);
  const double wal =
      std::stod(db.value("SELECT pg_current_wal_insert_lsn() - $1::pg_lsn", {start}));
  return {wal / key_count, (size_of(db, store) - empty_size) / key_count};
}

/// The rival's dead tuples can be pruned only once they are committed, so both cases are shown.
/// Sizes hardly vary, so there are at most three rounds.
void compare_footprint(context &bench) {
  test::session app{bench.role()};
  create_request_tables(bench.db());
  app.exec("SET synchronous_commit = off");
  for (const auto &[label, after_each] :
       {std::pair{"a transaction each", "COMMIT;"}, std::pair{"all in one transaction", ""}}) {
    std::vector<footprint> ours;
    std::vector<footprint> theirs;
    for (int round = 0; round < std::min(bench.chosen_pace().rounds, 3); ++round) {
      ours.push_back(footprint_of(bench, app, idem_store, after_each));
      theirs.push_back(footprint_of(bench, app, hand_written_store, after_each));
    }
    for (const auto &[part, bytes] :
         {std::pair{"WAL", &footprint::wal}, std::pair{"disk", &footprint::disk}}) {
      finding found{.what = std::string{part} + " a key, " + label,
                    .ours = format_figure(ours.back().*bytes, bytes_each),
                    .rival = "hand-written: " + format_figure(theirs.back().*bytes, bytes_each),
                    .rounds = {},
                    .goal = 2};
      for (std::size_t round = 0; round < ours.size(); ++round) {
        found.rounds.push_back(theirs[round].*bytes / ours[round].*bytes);
      }
      bench.report(found);
    }
  }
}

constexpr int fill_batch = 100'000;

double backend_megabytes(test::session &db) {
  return std::stod(db.value("SELECT sum(total_bytes) / 1e6 FROM pg_backend_memory_contexts"));
}

/// Fills both stores, and returns how much the backend that filled ours grew after the first batch.
double fill_stores(test::database &db, std::int64_t key_count) {
  const std::string finished_rows =
      "INSERT INTO request_keys SELECT clock_timestamp() + '7 days', md5(request_text)::uuid, " +
      scope_literal + ", unnest(keys), response_text;";
  const std::array calls{timed_call(db, for_each_key(idem_store.one_request), fill_batch),
                         timed_call(db, finished_rows, fill_batch)};
  double growth = 0;
  test::in_parallel(2, [&](int store) {
    test::session filler{db.direct()};
    filler.exec(calls.at(store));
    const double at_first = backend_megabytes(filler);
    for (std::int64_t stored = fill_batch; stored < key_count; stored += fill_batch) {
      filler.exec(calls.at(store));
    }
    if (store == 0) {
      growth = backend_megabytes(filler) - at_first;
    }
  });
  db.exec("VACUUM ANALYZE");
  return growth;
}

void compare_many_keys(context &bench) {
  const std::int64_t key_count = test::setting("IDEM_BENCH_KEYS", 10'000'000);
  test::database small_db;
  const test::endpoint small = small_db.direct().on_tcp().as(small_db.make_role());
  const test::endpoint large = bench.role();
  create_request_tables(small_db);
  create_request_tables(bench.db());
  fill_stores(small_db, fill_batch);
  const double growth = fill_stores(bench.db(), key_count);
  small_db.exec("CHECKPOINT");

  const auto rate_kept = [](const handler &on_small, const handler &on_large) -> measure {
    return [few = new_keys(on_small), many = new_keys(on_large)](seconds length) {
      const double before = few(length).value;
      const sample after = many(length);
      return sample{after.value / before, after.p99_ms};
    };
  };
  const std::string keys = std::to_string(key_count) + " stored keys";
  bench.compare("rate with " + keys + " against " + std::to_string(fill_batch), {"×", true},
                rate_kept(with_client_run(small), with_client_run(large)),
                {{"hand-written", rate_kept(hand_written(small), hand_written(large)), 1}});
  bench.report({.what = "growth of a backend's memory on the way to " + keys,
                .ours = format_figure(growth, megabytes),
                .rounds = {growth},
                .in = megabytes,
                .goal = 1});
}

void check_steady_traffic(context &bench) {
  const std::chrono::seconds ttl{test::setting("IDEM_BENCH_TTL_SECONDS", 30)};
  const test::endpoint app = bench.role();
  create_request_tables(bench.db());
  const measure traffic = new_keys(with_client_run(app, ttl));

  // Nothing has expired by the end of the first period, so that shows what a live key takes.
  const sample first = traffic(ttl);
  const double first_size = size_of(bench.db(), idem_store);
  std::vector<double> rates;
  std::vector<double> sizes;
  sample last;
  for (int period = 2; period <= 10; ++period) {
    last = traffic(ttl);
    rates.push_back(last.value / first.value);
    sizes.push_back(size_of(bench.db(), idem_store));
  }
  const double live = first_size * median(rates);
  const double largest = std::ranges::max(sizes);
  const std::string what = "ten ttl periods of " + std::to_string(ttl.count()) + " s, ";
  bench.report({.what = what + "rate against the first",
                .ours = format_figure(last.value, per_second) + ", p99 " +
                        format_figure(last.p99_ms.value(), milliseconds_each) + " in the last",
                .rounds = rates,
                .goal = 0.9});
  bench.report({.what = what + "largest size against the live data",
                .ours = format_figure(sizes.at(3) / 1e6, megabytes) + " after five, " +
                        format_figure(sizes.back() / 1e6, megabytes) + " after ten",
                .rounds = {largest / live},
                .in = {"×", false},
                .goal = 2});
}

const row server_time_row{"key-time", "claim, complete and once_each inside the server",
                          compare_server_time};
const row footprint_row{"key-size", "WAL and disk for a key", compare_footprint};
const row many_keys_row{"many-keys", "10 million stored keys, or IDEM_BENCH_KEYS; needs 10 GB",
                        compare_many_keys, row::runs::only_by_name};
const row steady_row{"steady", "ten ttl periods of 30 s, or IDEM_BENCH_TTL_SECONDS",
                     check_steady_traffic, row::runs::only_by_name};

}  // namespace
}  // namespace idem::bench
