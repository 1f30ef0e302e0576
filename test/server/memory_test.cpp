// A backend's memory does not grow with the number of calls. IDEM_MEMORY_CALLS sets that number.
#include <gtest/gtest.h>

#include "support/support.hpp"

namespace idem::test {
namespace {

// An expression of a number i, which carries on from what the calls before it did with that i.
struct measured_call {
  std::string expression;
  // A transaction has to remember each open claim, and the server each row that it writes twice
  // and each subtransaction.
  bool needs_commits = false;
};

struct call_sequence {
  std::string name;
  std::vector<measured_call> calls;
};

void PrintTo(const call_sequence &sequence, std::ostream *out) {
  *out << sequence.name;
}

const std::vector<call_sequence> call_sequences{
    {"requests",
     {{"(SELECT idem_complete('s', i::text, i, '{}') FROM idem_claim('s', i::text, to_jsonb(i)))"},
      {"(SELECT response FROM idem_claim('s', i::text, to_jsonb(i)))"},
      {"(SELECT response FROM idem_lookup('s', i::text))"},
      {"(SELECT outcome FROM idem_claim('lease', i::text, lease => '1 day'))", true},
      {"idem_checkpoint('lease', i::text, 'step', to_jsonb(i), 1)"},
      {"idem_renew('lease', i::text, attempt => 1)"},
      {"idem_release('lease', i::text, 1)"},
      {"first_time(i)"},
      {"first_time(i)"},
      {"new_keys(i)"}}},
    {"tokens",
     {{"idem_token_consume('s', idem_token_issue('s', 'user', i::text), 'user')"},
      {"idem_token_key('s', idem_token_issue('s', 'user'), 'user')"},
      {"idem_barrier(i::text, 'b', 'try')"},
      {"idem_barrier(i::text, 'b', 'confirm')"}}},
    {"locks",
     {{"idem_lock_acquire(i::text, 'me', '1 day')"},
      {"idem_lock_check(i::text, fence_of(i))"},
      {"idem_lock_renew(i::text, fence_of(i))"},
      {"idem_lock_release(i::text, fence_of(i))"}}},
    {"events",
     {{"idem_emit('a', i, 'k') || (SELECT idem_outbox_ack(array_agg(receipt)) FROM "
       "idem_outbox_fetch('{a}'))",
       true},
      {"idem_emit('n', i) || (SELECT idem_outbox_nack(receipt, 'no', 'permanent') FROM "
       "idem_outbox_fetch('{n}'))",
       true},
      {"(SELECT count(*) FROM idem_outbox_fetch(ARRAY['empty' || i % 2]))"},
      {"idem_emit('t', i, i::text, '{}')"},
      {"idem_event_mark(idem_event_prepare('half', i, 'origin'))"},
      {"idem_event_resolve(idem_event_prepare('half', i, 'origin'))"},
      {"idem_event_confirm(idem_event_prepare('half', i, 'origin'))", true},
      {"idem_event_cancel(idem_event_prepare('half', i, 'origin'))", true}}},
    {"rows",
     {{"(SELECT outcome FROM idem_insert('orders', row_key(i)))"},
      {"(SELECT outcome FROM idem_update('orders', row_key(i), 1, '{\"stock\": 5}'))"},
      {"(SELECT outcome FROM idem_lock_row('orders', row_key(i), '{\"stock\": 5}'))"},
      {"(SELECT outcome FROM idem_adjust('orders', row_key(i), 'stock', -1, 'ref'))"},
      {"(SELECT outcome FROM idem_transition('orders', row_key(i), 'paid'))"},
      {"(SELECT outcome FROM idem_delete('orders', row_key(i)))"},
      {"(SELECT outcome FROM idem_restore('orders', row_key(i)))", true}}},
};

constexpr const char *memory_set_up = R"(
  CREATE TABLE orders (id int PRIMARY KEY, stock int DEFAULT 0, state text DEFAULT 'new', deleted_at timestamptz);
  SELECT idem_version_enable('orders'), idem_soft_delete_enable('orders');
  SELECT idem_machine_define('orders', 'state', '{"new": ["paid"]}', topic => 'moved');
  CREATE FUNCTION row_key(i int) RETURNS jsonb RETURN jsonb_build_object('id', i);
  CREATE FUNCTION fence_of(i int) RETURNS bigint RETURN (SELECT fence FROM idem.lock WHERE name = i::text);
  CREATE FUNCTION first_time(i int) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN RETURN idem_once('s', i::text); END $$;
  CREATE FUNCTION new_keys(i int) RETURNS text[] LANGUAGE plpgsql AS $$
    BEGIN RETURN ARRAY(SELECT idem_once_each('each', ARRAY[i::text])); END $$;

  -- What the server's allocator has handed out, and all that the process has, which shows malloc too.
  -- Until it commits, the server keeps 24 bytes for any UPDATE that has an AFTER trigger.
  CREATE TABLE sample (i int, used bigint, resident bigint);
  CREATE FUNCTION take_sample(i int) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
      INSERT INTO sample SELECT i, sum(used_bytes),
        substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)')::bigint * 1024
          - (SELECT coalesce(sum(used_bytes), 0) FROM pg_backend_memory_contexts
             WHERE name = 'AfterTriggerEvents')
      FROM pg_backend_memory_contexts WHERE name <> 'AfterTriggerEvents';
    END $$;
)";

// Over the last three quarters of the calls. The smallest allocation in each would exceed the
// first.
constexpr std::int64_t most_used_growth = 16 << 10;
constexpr std::int64_t most_resident_growth = 2 << 20;

class Memory : public testing::TestWithParam<call_sequence> {
 protected:
  Memory() { db_.exec(memory_set_up); }

  // The first samples fill the caches that sampling itself needs.
  [[nodiscard]] std::string calls_over(const std::string &numbers, const std::string &call) const {
    return "SELECT count(" + call + "), count(CASE WHEN i < 8 OR i IN (" +
           std::to_string(count_ / 4) + ", " + std::to_string(count_) +
           ") THEN take_sample(i) END) FROM (SELECT " + numbers + " AS i) numbers";
  }

  void run_in_one_statement(const std::string &call) {
    db_.exec("TRUNCATE sample");
    db_.exec(calls_over("generate_series(1, " + std::to_string(count_) + ")", call));
  }

  void run_with_commits(const std::string &call) {
    db_.exec("TRUNCATE sample");
    const std::string name = unique_name("call");
    db_.prepare(name, calls_over("$1::int", call));
    for (std::int64_t i = 1; i <= count_; ++i) {
      db_.run_prepared(name, {std::to_string(i)});
    }
  }

  std::int64_t growth_of(const std::string &column) {
    return db_.number("SELECT " + column + " - lag(" + column +
                      ") OVER (ORDER BY i) FROM sample ORDER BY i DESC LIMIT 1");
  }

  void expect_flat(const std::string &call) {
    EXPECT_LT(growth_of("used"), most_used_growth) << call;
    EXPECT_LT(growth_of("resident"), most_resident_growth) << call;
  }

 private:
  const std::int64_t count_ = setting("IDEM_MEMORY_CALLS", 2000);
  // Of its own, because other tests' DDL would empty and refill this backend's caches.
  const cluster server_{{"fsync=off", "synchronous_commit=off", "autovacuum=off", "jit=off",
                         "max_wal_size=4GB", "plan_cache_mode=force_generic_plan"}};
  database db_{server_};
};

TEST_P(Memory, IsFlatInOneConnection) {
  for (const measured_call &call : GetParam().calls) {
    run_with_commits(call.expression);
    expect_flat(call.expression);
  }
}

TEST_P(Memory, IsFlatInOneStatement) {
  for (const measured_call &call : GetParam().calls) {
    if (call.needs_commits) {
      run_with_commits(call.expression);
    } else {
      run_in_one_statement(call.expression);
    }
    expect_flat(call.expression);
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Memory, testing::ValuesIn(call_sequences),
                         testing::PrintToStringParamName());

TEST_F(Memory, GrowthWouldShow) {
  run_in_one_statement("pg_notify('kept until commit', i::text)");
  EXPECT_GT(growth_of("used"), most_used_growth);
}

}  // namespace
}  // namespace idem::test
