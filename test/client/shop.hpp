// The database that the tests of run work on.
#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <cstdint>
#include <idem/idem.hpp>
#include <string>

#include "support/support.hpp"

namespace idem::test {

class shop : public testing::Test {
 protected:
  shop() { db.exec("CREATE TABLE charges (id serial PRIMARY KEY)"); }

  /// Work that adds a charge and returns its id.
  auto charge() {
    return [this](pqxx::transaction_base &tx) {
      ++calls;
      return tx.exec("INSERT INTO charges DEFAULT VALUES RETURNING id")[0][0].as<std::string>();
    };
  }

  /// Work that adds a charge and then, the first `times` times, runs `sql`.
  auto charge_then(const std::string &sql, int times = 1) {
    return [this, sql, times](pqxx::transaction_base &tx) {
      std::string id = charge()(tx);
      if (calls <= times) {
        tx.exec(sql);
      }
      return id;
    };
  }

  static std::string raising(const std::string &code) {
    return "DO $$ BEGIN RAISE SQLSTATE '" + code + "'; END $$";
  }

  /// The SQLSTATE of what a call throws.
  template <class Call>
  static std::string failure_of(Call call) {
    try {
      call();
    } catch (const std::exception &failure) {
      return sqlstate(failure);
    }
    return "none";
  }

  std::int64_t charges() { return db.number("SELECT count(*) FROM charges"); }

  void expect_no_trace() {
    EXPECT_EQ(charges(), 0);
    EXPECT_EQ(db.value("SELECT outcome FROM idem_lookup($1, $2)", {order.scope, order.key}),
              "unknown");
  }

  static constexpr const char *kill_own_backend = "SELECT pg_terminate_backend(pg_backend_pid())";

  const request order{.scope = "shop", .key = "order-1", .request = R"({"cents": 500})"};
  database db;
  std::atomic<int> calls = 0;
};

}  // namespace idem::test
