#include "bench/request_rivals.hpp"

#include <deque>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "bench/load.hpp"
#include "idem/client.hpp"

namespace idem::bench {
namespace {

static_assert(std::string_view{request_body}.size() == 50);
static_assert(std::string_view{response_body}.size() == 60);

constexpr int account_count = 100'000;

void prepare_requests(connection &on) {
  on.prepare("work", "UPDATE accounts SET balance = balance + 1 WHERE id = $1");
  on.prepare("insert",
             "INSERT INTO request_keys (scope, key, digest, expires_at)"
             " VALUES ($1, $2, md5($3)::uuid, now() + '7 days') ON CONFLICT DO NOTHING");
  on.prepare("update", "UPDATE request_keys SET response = $3 WHERE scope = $1 AND key = $2");
  on.prepare("select",
             "SELECT response FROM request_keys"
             " WHERE scope = $1 AND key = $2 AND digest = md5($3)::uuid");
}

/// A handler that gives each client a connection of its own.
template <class Handle>
handler on_own_connections(const test::endpoint &to, Handle handle) {
  auto connections = std::make_shared<std::deque<pqxx::connection>>();
  for (int client = 0; client < usual_clients; ++client) {
    prepare_requests(connections->emplace_back(to.conninfo()));
  }
  return [=](int client, const std::string &key) {
    return handle((*connections)[client], key, client);
  };
}

void update_account(pqxx::transaction_base &tx) {
  tx.exec_prepared("work", random_below(account_count));
}

void commit_update(pqxx::connection &on) {
  pqxx::work tx{on};
  update_account(tx);
  tx.commit();
}

bool insert_key(pqxx::transaction_base &tx, const std::string &key) {
  return tx.exec_prepared("insert", request_scope, key, request_body).affected_rows() == 1;
}

void work_and_store(pqxx::transaction_base &tx, const std::string &key) {
  update_account(tx);
  tx.exec_prepared("update", request_scope, key, response_body);
}

template <class Transaction>
bool commit_key(pqxx::connection &on, const std::string &key) {
  Transaction tx{on};
  const bool inserted = insert_key(tx, key);
  tx.commit();
  return inserted;
}

void require_replayed(bool replayed, bool expected) {
  if (replayed != expected) {
    throw std::logic_error{expected ? "a repeat was not replayed" : "a new key was replayed"};
  }
}

}  // namespace

void create_request_tables(test::session &db) {
  db.exec(
      "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL)"
      " WITH (fillfactor = 80);"
      "INSERT INTO accounts SELECT generate_series(0, " +
      std::to_string(account_count - 1) +
      "), 0;"
      "CREATE TABLE request_keys (expires_at timestamptz NOT NULL, digest uuid, scope text,"
      " key text, response text, PRIMARY KEY (scope, key));"
      "CREATE INDEX ON request_keys (expires_at)");
  db.exec("VACUUM ANALYZE accounts");
}

handler with_client_run(const test::endpoint &to, duration ttl) {
  const auto db = std::make_shared<client>(
      to.conninfo(), client_options{.pool_size = usual_clients, .on_connect = prepare_requests});
  return [=](int /*client*/, const std::string &key) {
    return db
        ->run({.scope = request_scope, .key = key, .request = request_body, .ttl = ttl},
              [](pqxx::transaction_base &tx) {
                update_account(tx);
                return response_body;
              })
        .replayed;
  };
}

handler unprotected(const test::endpoint &to) {
  return on_own_connections(to, [](auto &on, const std::string & /*key*/, int /*client*/) {
    commit_update(on);
    return false;
  });
}

handler with_redis_token(const test::endpoint &to, const redis_server &redis) {
  auto tokens = std::make_shared<std::deque<redis_connection>>();
  for (int client = 0; client < usual_clients; ++client) {
    tokens->emplace_back(redis);
  }
  return on_own_connections(to, [tokens](auto &on, const std::string &key, int client) {
    redis_connection &store = (*tokens)[client];
    const std::string name = request_scope + (':' + key);
    // GET makes a replay a single command.
    if (store.call({"SET", name, "pending", "NX", "GET", "EX", "60"})) {
      return true;
    }
    commit_update(on);
    store.call({"SET", name, response_body, "EX", "604800"});
    return false;
  });
}

handler hand_written(const test::endpoint &to) {
  return on_own_connections(to, [](auto &on, const std::string &key, int /*client*/) {
    pqxx::work tx{on};
    bool replayed = false;
    if (insert_key(tx, key)) {
      work_and_store(tx, key);
    } else {
      replayed = !tx.exec_prepared("select", request_scope, key, request_body).empty();
    }
    tx.commit();
    return replayed;
  });
}

handler like_a_library(const test::endpoint &to, key_commit how) {
  const auto take_key =
      how == key_commit::autocommit ? commit_key<pqxx::nontransaction> : commit_key<pqxx::work>;
  return on_own_connections(to, [take_key](auto &on, const std::string &key, int /*client*/) {
    if (!take_key(on, key)) {
      return true;
    }
    pqxx::work tx{on};
    work_and_store(tx, key);
    tx.commit();
    return false;
  });
}

measure new_keys(handler handle) {
  return rate_of([handle = std::move(handle)](int client) {
    require_replayed(handle(client, random_uuid()), false);
  });
}

measure replays(handler handle) {
  constexpr int key_count = 4000;
  std::vector<std::string> keys(key_count);
  test::in_parallel(usual_clients, [&](int client) {
    for (int number = client; number < key_count; number += usual_clients) {
      keys[number] = random_uuid();
      require_replayed(handle(client, keys[number]), false);
    }
  });
  return rate_of([handle = std::move(handle), keys = std::move(keys)](int client) {
    require_replayed(handle(client, keys[random_below(key_count)]), true);
  });
}

}  // namespace idem::bench
