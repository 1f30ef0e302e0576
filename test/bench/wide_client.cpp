// The C++ client on many inputs, against the prepared statements that a user would write.
#include <functional>
#include <idem/idem.hpp>
#include <string>
#include <vector>

#include "bench/load.hpp"
#include "bench/wide_tables.hpp"

namespace idem::bench {
namespace {

/// Both sides go through the same pool, and get a new key each time.
using client_call = std::function<void(client &, const std::string &key)>;
using keyed_work = std::function<void(pqxx::transaction_base &, const std::string &key)>;

struct call_pair {
  std::string what;
  client_call ours;
  client_call plain;
  int clients = usual_clients;
};

void prepare_plain_calls(connection &on) {
  on.prepare("add", "INSERT INTO keys VALUES ($1, md5($2)::uuid) ON CONFLICT DO NOTHING");
  on.prepare("set", "UPDATE keys SET response = $2 WHERE key = $1");
  on.prepare("get", "SELECT response FROM keys WHERE key = $1");
  on.prepare("remove", "DELETE FROM keys WHERE key = $1");
  on.prepare("add 100",
             "INSERT INTO keys SELECT unnest($1::text[]) ON CONFLICT DO NOTHING RETURNING key");
  on.prepare("insert", "INSERT INTO plain_items VALUES ($1) ON CONFLICT DO NOTHING RETURNING *");
  on.prepare("read", "SELECT * FROM plain_items WHERE id = $1");
  on.prepare("lock", "SELECT * FROM plain_items WHERE id = $1 FOR UPDATE");
  on.prepare("delete", "UPDATE plain_items SET deleted_at = now() WHERE id = $1 RETURNING *");
  on.prepare("restore", "UPDATE plain_items SET deleted_at = NULL WHERE id = $1 RETURNING *");
  on.prepare("change", "UPDATE plain_items SET n = 1 WHERE id = $1 AND n = 0 RETURNING *");
  on.prepare("emit", "INSERT INTO leased (payload) VALUES ($1)");
  on.prepare(
      "fetch",
      "UPDATE leased SET until = now() + '30 s' WHERE id = (SELECT id FROM leased"
      " WHERE until < now() ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING id, payload");
  on.prepare("ack", "DELETE FROM leased WHERE id = $1");
}

client_call in_transaction(const keyed_work &work) {
  return [=](client &db, const std::string &key) {
    db.transact([&](pqxx::transaction_base &tx) { work(tx, key); });
  };
}

/// The statements in order, of which "add" and "set" also take the body.
client_call plain_calls(const std::vector<std::string> &names, const std::string &body = "x") {
  return in_transaction([=](pqxx::transaction_base &tx, const std::string &key) {
    for (const std::string &name : names) {
      name == "add" || name == "set" ? tx.exec_prepared(name, key, body)
                                     : tx.exec_prepared(name, key);
    }
  });
}

client_call one_after_another(const std::vector<client_call> &calls) {
  return [=](client &db, const std::string &key) {
    for (const client_call &call : calls) {
      call(db, key);
    }
  };
}

call_pair wrapper(const std::string &what, const keyed_work &ours,
                  const std::vector<std::string> &plain) {
  return {what, in_transaction(ours), plain_calls(plain)};
}

std::string json_of_size(std::size_t size) {
  std::string text;
  while (text.size() < size) {
    text += random_uuid();
  }
  return '"' + text.substr(0, size - 2) + '"';
}

call_pair run_with(const std::string &what, std::size_t body_size, int clients = usual_clients) {
  std::string body = json_of_size(body_size);
  return {"`client::run`, " + what,
          [=](client &db, const std::string &key) {
            db.run({.scope = "s", .key = key, .request = body}, [&](auto &) { return body; });
          },
          plain_calls({"add", "set"}, body), clients};
}

std::vector<std::string> hundred_like(const std::string &key) {
  std::vector<std::string> keys;
  while (keys.size() < 100) {
    keys.push_back(key + std::to_string(keys.size()));
  }
  return keys;
}

call_pair rekeyed(call_pair pair, const std::function<std::string(const std::string &)> &rekey) {
  for (client_call *call : {&pair.ours, &pair.plain}) {
    *call = [=, inner = *call](client &db, const std::string &key) { inner(db, rekey(key)); };
  }
  return pair;
}

std::vector<call_pair> request_pairs() {
  call_pair hot = run_with("replays of one hot key", 60);
  hot.plain = plain_calls({"add", "get"});
  return {
      run_with("1 kB bodies", 1000),
      run_with("1 MB bodies", 1'000'000),
      run_with("64 clients", 60, 64),
      rekeyed(run_with("1,000-byte keys", 60),
              [](auto &key) { return key + std::string(964, 'x'); }),
      rekeyed(hot, [](auto & /*key*/) { return "hot request"; }),
      wrapper("`idem::once`", [](auto &tx, auto &key) { (void)once(tx, "s", key); }, {"add"}),
      wrapper("`idem::barrier`",
              [](auto &tx, auto &key) { (void)barrier(tx, key, "b", barrier_op::try_); }, {"add"}),
      {"`idem::once_each`, 100 keys",
       in_transaction([](auto &tx, auto &key) { (void)once_each(tx, "s", hundred_like(key)); }),
       in_transaction([](auto &tx, auto &key) {
         std::string array;
         for (const std::string &each : hundred_like(key)) {
           array += (array.empty() ? '{' : ',') + each;
         }
         tx.exec_prepared("add 100", array + '}');
       })},
      wrapper("`idem::lookup`", [](auto &tx, auto &key) { (void)lookup(tx, "s", key); }, {"get"}),
      {"`idem::http::run`",
       [](client &db, const std::string &key) {
         (void)http::run(
             db,
             {.caller = "acme",
              .method = "POST",
              .target = "/payments",
              .headers = {{"Idempotency-Key", key}, {"Content-Type", "application/json"}},
              .body = R"({"cents": 500})"},
             [](auto & /*tx*/) { return http::response{.body = "{}"}; });
       },
       plain_calls({"add", "set"})},
      {"`client::run_steps`, a step of each kind",
       [](client &db, const std::string &key) {
         db.run_steps({.scope = "s", .key = key}, [](steps &request) {
           request.transact("inside", [](auto & /*tx*/) {});
           request.call("outside", [](const std::string & /*step_key*/) {});
         });
       },
       one_after_another({plain_calls({"add"}), plain_calls({"set"}), plain_calls({"set"}),
                          plain_calls({"set"})})},
      {"`idem::lock`",
       [](client &db, const std::string &key) {
         const lock held{db, key};
       },
       one_after_another({plain_calls({"add"}), plain_calls({"remove"})})},
      wrapper("token wrappers",
              [](auto &tx, auto & /*key*/) { token_consume(tx, "s", token_issue(tx, "s")); },
              {"add", "set"}),
      wrapper("lock wrappers",
              [](auto &tx, auto &key) {
                (void)lock_release(tx, key, lock_acquire(tx, key, key).value());
              },
              {"add", "remove"}),
  };
}

std::vector<call_pair> row_pairs() {
  const auto row_of = [](const char *table, const std::string &key) {
    return rows::address{table, R"({"id": ")" + key + R"("})"};
  };
  const auto inserted = [=](pqxx::transaction_base &tx, const char *table, const std::string &key) {
    rows::address row = row_of(table, key);
    (void)rows::insert(tx, row.table, row.key);
    return row;
  };
  return {
      rekeyed(wrapper("`rows::get`",
                      [=](auto &tx, auto &key) { (void)rows::get(tx, row_of("items", key)); },
                      {"read"}),
              [](auto & /*key*/) { return "hot"; }),
      wrapper("`rows::insert` and `lock`",
              [=](auto &tx, auto &key) { (void)rows::lock(tx, inserted(tx, "items", key)); },
              {"insert", "lock"}),
      wrapper("`rows::insert`, `remove` and `restore`",
              [=](auto &tx, auto &key) {
                const rows::address row = inserted(tx, "items", key);
                (void)rows::remove(tx, row);
                (void)rows::restore(tx, row);
              },
              {"insert", "delete", "restore"}),
      {"`rows::insert` and `client::update`",
       one_after_another(
           {in_transaction([=](auto &tx, auto &key) { inserted(tx, "versions", key); }),
            [=](client &db, const std::string &key) {
              db.update(row_of("versions", key),
                        [](const rows::result & /*now*/) { return R"({"n": 1})"; });
            }}),
       one_after_another({plain_calls({"insert"}), plain_calls({"read", "change"})})},
  };
}

std::vector<call_pair> event_pairs() {
  return {
      wrapper("`idem::emit`", [](auto &tx, auto &key) { (void)emit(tx, "t", key); }, {"add"}),
      {"`idem::emit`, `outbox::fetch` and `ack`",
       one_after_another({in_transaction([](auto &tx, auto &key) { emit(tx, "flow", key); }),
                          in_transaction([](auto &tx, auto & /*key*/) {
                            for (const auto &event :
                                 outbox::fetch(tx, {.topics = {"flow"}, .max_events = 1})) {
                              outbox::ack(tx, {event.receipt});
                            }
                          })}),
       one_after_another({plain_calls({"emit"}), in_transaction([](auto &tx, auto & /*key*/) {
                            for (const auto &event : tx.exec_prepared("fetch")) {
                              tx.exec_prepared("ack", event[0].c_str());
                            }
                          })})},
      wrapper("half message wrappers",
              [](auto &tx, auto &key) {
                const std::string id = prepare_event(tx, "t", key, "here");
                mark_event(tx, id);
                confirm_event(tx, id);
              },
              {"add", "insert", "set"}),
  };
}

void compare_client_calls(context &bench) {
  const test::endpoint app = bench.role("admin");
  bench.db().exec(wide_tables);
  std::vector<call_pair> pairs = request_pairs();
  for (const std::vector<call_pair> &more : {row_pairs(), event_pairs()}) {
    pairs.insert(pairs.end(), more.begin(), more.end());
  }
  for (const call_pair &pair : pairs) {
    client db{
        app.conninfo(),
        {.pool_size = static_cast<std::size_t>(pair.clients), .on_connect = prepare_plain_calls}};
    const auto rate = [&](const client_call &call) {
      // The hot key's first call must not race its repeats.
      call(db, random_uuid());
      return rate_of([&](int /*client*/) { call(db, random_uuid()); }, pair.clients);
    };
    bench.compare(pair.what, per_second, rate(pair.ours), {{"plain SQL", rate(pair.plain)}});
  }
}

const row wide_client_row{"wide-client", "the C++ client, on many inputs", compare_client_calls};

}  // namespace
}  // namespace idem::bench
