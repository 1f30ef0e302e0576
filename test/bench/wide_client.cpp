// The C++ client on many inputs, against the prepared statements that a user would write.
#include <functional>
#include <idem/idem.hpp>
#include <string>
#include <vector>

#include "bench/load.hpp"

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

call_pair rekeyed(call_pair pair, const std::function<std::string(const std::string &)> &rekey) {
  for (client_call *call : {&pair.ours, &pair.plain}) {
    *call = [=, inner = *call](client &db, const std::string &key) { inner(db, rekey(key)); };
  }
  return pair;
}

std::vector<call_pair> call_pairs() {
  call_pair hot = run_with("replays of one hot key", 60);
  hot.plain = plain_calls({"add", "get"});
  const auto wrapper = [](const std::string &what, const keyed_work &ours,
                          const std::vector<std::string> &plain) {
    return call_pair{what, in_transaction(ours), plain_calls(plain)};
  };
  return {
      run_with("1 kB bodies", 1000),
      run_with("1 MB bodies", 1'000'000),
      run_with("64 clients", 60, 64),
      rekeyed(run_with("1,000-byte keys", 60),
              [](auto &key) { return key + std::string(964, 'x'); }),
      rekeyed(hot, [](auto & /*key*/) { return "hot"; }),
      wrapper("`idem::once`", [](auto &tx, auto &key) { (void)once(tx, "s", key); }, {"add"}),
      wrapper("`idem::barrier`",
              [](auto &tx, auto &key) { (void)barrier(tx, key, "b", barrier_op::try_); }, {"add"}),
      wrapper("`idem::emit`", [](auto &tx, auto &key) { (void)emit(tx, "t", key); }, {"add"}),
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

void compare_client_calls(context &bench) {
  const test::endpoint app = bench.role();
  bench.db().exec(
      "CREATE TABLE keys (key text PRIMARY KEY, digest uuid, response text,"
      " expires_at timestamptz NOT NULL DEFAULT now() + '7 days'); CREATE INDEX ON keys "
      "(expires_at)");
  for (const call_pair &pair : call_pairs()) {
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
