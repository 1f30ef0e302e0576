// Guarded writes, against the one plain UPDATE and against what an ORM sends.
#include <deque>
#include <idem/idem.hpp>
#include <memory>
#include <regex>
#include <string>
#include <vector>

#include "bench/load.hpp"

namespace idem::bench {
namespace {

// Each client has rows of its own and goes through them in turn, so it knows each row's version
// and state, and every write applies.
constexpr int rows_of_each_client = 1000;

struct turn {
  std::int64_t id;
  std::int64_t version;

  [[nodiscard]] const char *state() const { return version % 2 == 1 ? "2" : "1"; }
};

/// SQL in pgbench's notation. The rivals' table has no triggers.
struct guarded_call {
  const char *name;
  const char *setup;
  const char *ours;
  const char *plain;
  /// The write between an ORM's read and its commit.
  const char *orm;
  rows::result (*wrapper)(pqxx::transaction_base &, const rows::address &, turn);
  /// What else plain SQL has to write for the same promise, if anything.
  const char *also = nullptr;
};

const std::array<guarded_call, 3> guarded_calls{{
    {"idem_update", "idem_version_enable('guarded')",
     "idem_update('guarded', jsonb_build_object('id', :id::int), :version, '{\"amount\": 5}')",
     "amount = 5, version = version + 1 WHERE id = :id AND version = :version",
     "amount = 5, version = :version + 1 WHERE id = :id AND version = :version",
     [](pqxx::transaction_base &tx, const rows::address &at, turn now) {
       return rows::update(tx, at, now.version, R"({"amount": 5})");
     }},
    {"idem_transition", R"(idem_machine_define('guarded', 'state', '{"1": [2], "2": [1]}'))",
     "idem_transition('guarded', jsonb_build_object('id', :id::int), :state)",
     "state = :state WHERE id = :id AND state <> :state", "state = :state WHERE id = :id",
     [](pqxx::transaction_base &tx, const rows::address &at, turn now) {
       return rows::transition(tx, at, now.state());
     }},
    {"idem_adjust", "true",
     "idem_adjust('guarded', jsonb_build_object('id', :id::int), 'amount', -1, :version)",
     "amount = amount - 1 WHERE id = :id AND amount >= 1", "amount = :version WHERE id = :id",
     [](pqxx::transaction_base &tx, const rows::address &at, turn now) {
       return rows::adjust(tx, at, "amount", -1, std::to_string(now.version));
     },
     "INSERT INTO refs VALUES (:id, :version::bigint, -1)"},
}};

std::vector<std::string> orm_statements(const guarded_call &call) {
  return {"BEGIN", "SELECT * FROM plain WHERE id = :id",
          std::string{"UPDATE plain SET "} + call.orm, "COMMIT"};
}

std::string plain_statement(const guarded_call &call) {
  return std::string{"UPDATE plain SET "} + call.plain + " RETURNING *";
}

/// Makes a contender that starts from the first turn.
using starter = std::function<measure()>;

/// Every round starts on a new table.
measure on_new_table(context &bench, const std::string &table, int width, const std::string &setup,
                     starter start) {
  std::string columns;
  for (int column = 4; column < width; ++column) {
    columns += ", c" + std::to_string(column) +
               (column % 2 == 0 ? " text DEFAULT 'some short text'" : " int DEFAULT 12345");
  }
  const std::string create =
      "DROP TABLE IF EXISTS refs, " + table +
      "; CREATE TABLE refs (id int, ref text, delta numeric, PRIMARY KEY (id, ref));"
      "TRUNCATE idem.record; CREATE TABLE " +
      table +
      " (id int PRIMARY KEY, version bigint NOT NULL DEFAULT 1, state text NOT NULL DEFAULT '1',"
      " amount int NOT NULL DEFAULT 1000000" +
      columns + ") WITH (fillfactor = 80); INSERT INTO " + table + " SELECT generate_series(0, " +
      std::to_string(usual_clients * rows_of_each_client - 1) + "); ANALYZE " + table +
      "; SELECT " + setup;
  return [&bench, create, start = std::move(start)](seconds length) {
    bench.db().exec(create);
    return start()(length);
  };
}

// pgbench starts `scale` at 1 in each client and keeps it between transactions.
starter through_pgbench(const test::endpoint &app, const std::vector<std::string> &statements) {
  const std::string count = std::to_string(rows_of_each_client);
  std::string script = "\\set id :client_id * " + count + " + (:scale - 1) % " + count +
                       "\n\\set version 1 + (:scale - 1) / " + count +
                       "\n\\set state 1 + :version % 2\n\\set scale :scale + 1\n";
  for (const std::string &statement : statements) {
    script += statement + ";\n";
  }
  return [run = pgbench(app, script)] { return run; };
}

measure in_turns(std::function<void(int, turn)> write) {
  auto counts = std::make_shared<std::vector<std::int64_t>>(usual_clients);
  return rate_of([counts, write = std::move(write)](int client) {
    const std::int64_t count = counts->at(client)++;
    write(client, {std::int64_t{client} * rows_of_each_client + count % rows_of_each_client,
                   1 + count / rows_of_each_client});
  });
}

struct own_connection {
  explicit own_connection(const test::endpoint &to) : raw{to.conninfo()} {}

  pqxx::connection raw;
  prepared_wrappers prepared{raw};
};

measure through_wrapper(const test::endpoint &app, const guarded_call &call) {
  auto connections = std::make_shared<std::deque<own_connection>>();
  for (int client = 0; client < usual_clients; ++client) {
    connections->emplace_back(app);
  }
  return in_turns([connections, &call](int client, turn now) {
    pqxx::nontransaction tx{connections->at(client).raw};
    const rows::address at{"guarded", R"({"id": )" + std::to_string(now.id) + "}"};
    if (call.wrapper(tx, at, now).outcome != rows::outcome::applied) {
      throw std::runtime_error{"a write did not apply"};
    }
  });
}

measure through_libpq(const test::endpoint &app, const std::vector<std::string> &statements) {
  auto sessions = std::make_shared<std::vector<test::session>>();
  for (int client = 0; client < usual_clients; ++client) {
    test::session &db = sessions->emplace_back(app);
    for (std::size_t i = 0; i < statements.size(); ++i) {
      std::string sql = std::regex_replace(statements[i], std::regex{":id"}, "$$1");
      sql = std::regex_replace(sql, std::regex{":version"}, "$$2");
      sql = std::regex_replace(sql, std::regex{":state"}, "$$3");
      const std::array<Oid, 3> int4_int8_text{23, 20, 25};
      PQclear(
          PQprepare(db.raw(), std::to_string(i).c_str(), sql.c_str(), 3, int4_int8_text.data()));
    }
  }
  return in_turns([sessions, count = statements.size()](int client, turn now) {
    for (std::size_t i = 0; i < count; ++i) {
      sessions->at(client).run_prepared(
          std::to_string(i), {std::to_string(now.id), std::to_string(now.version), now.state()});
    }
  });
}

void compare_guarded_calls(context &bench, int width) {
  const test::endpoint app = bench.role();
  for (const guarded_call &call : guarded_calls) {
    const std::string what =
        std::string{"`"} + call.name + "`, " + std::to_string(width) + " columns, ";
    const auto ours = [&](starter start) {
      return on_new_table(bench, "guarded", width, call.setup, std::move(start));
    };
    const auto rivals = [&](auto through) {
      const auto theirs = [&](const std::vector<std::string> &statements) {
        return on_new_table(bench, "plain", width, "true", through(app, statements));
      };
      std::vector<rival> all{{"one plain `UPDATE`", theirs({plain_statement(call)}), 0.85},
                             {"an ORM's four statements", theirs(orm_statements(call)), 2.0}};
      if (call.also != nullptr) {
        all.push_back(
            {"one `UPDATE` that also stores the ref",
             theirs({std::string{"WITH ref AS ("} + call.also + ") " + plain_statement(call)})});
      }
      return all;
    };
    bench.compare(what + "pgbench", per_second,
                  ours(through_pgbench(app, {std::string{"SELECT * FROM "} + call.ours})),
                  rivals(through_pgbench));
    bench.compare(what + "the client", per_second, ours([&] { return through_wrapper(app, call); }),
                  rivals([](const test::endpoint &to, const std::vector<std::string> &statements) {
                    return [=] { return through_libpq(to, statements); };
                  }));
  }
}

const row narrow_rows{"rows", "guarded writes to a table of 6 columns",
                      [](context &bench) { compare_guarded_calls(bench, 6); }};
const row wide_rows{"wide-rows", "guarded writes to a table of 100 columns",
                    [](context &bench) { compare_guarded_calls(bench, 100); }};

}  // namespace
}  // namespace idem::bench
