// Every difference between libpqxx 6.4, 7 and 8.
#pragma once

#include <libpq-fe.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "call.hpp"
#include "idem/types.hpp"

namespace idem::detail {

using owned_pgconn = std::unique_ptr<PGconn, decltype(&PQfinish)>;

/// In 6.4, exceptions of class 40 are not sql_errors and take a message alone.
template <class Error>
Error make_error(const std::string &message, const std::string &sql, const std::string &code) {
  if constexpr (std::is_base_of_v<pqxx::sql_error, Error>) {
    return Error{message, sql, code.c_str()};
  } else {
    return Error{message};
  }
}

#if PQXX_VERSION_MAJOR < 7

/// 6.4 reconnects silently, and the next statement would then run outside its transaction.
class no_reconnection {
 public:
  explicit no_reconnection(connection &guarded) : guarded_{guarded} { inhibit(true); }
  no_reconnection(const no_reconnection &) = delete;
  no_reconnection &operator=(const no_reconnection &) = delete;
  ~no_reconnection() { inhibit(false); }

 private:
  void inhibit(bool inhibited) {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    guarded_.inhibit_reactivation(inhibited);
#pragma GCC diagnostic pop
  }

  connection &guarded_;
};

/// Hands libpqxx a connection that is already open, and never another.
class adoption_policy : public pqxx::connectionpolicy {
 public:
  explicit adoption_policy(owned_pgconn raw) : connectionpolicy{""}, raw_{std::move(raw)} {}

  handle do_startconnect(handle current) override { return raw_ ? raw_.release() : current; }
  // libpqxx would free a broken connection, under the feet of whoever kept its pointer.
  handle do_disconnect(handle current) noexcept override {
    if (current != nullptr) {
      dropped_.reset(current);
    }
    return nullptr;
  }

 private:
  owned_pgconn raw_;
  owned_pgconn dropped_{nullptr, PQfinish};
};

/// A libpqxx connection around a PGconn, which stays valid for as long as this does.
class adopted_connection : private adoption_policy, public pqxx::connection_base {
 public:
  explicit adopted_connection(owned_pgconn raw)
      : adoption_policy{std::move(raw)}, connection_base{static_cast<connectionpolicy &>(*this)} {
    init();
  }
  adopted_connection(const adopted_connection &) = delete;
  adopted_connection &operator=(const adopted_connection &) = delete;
  ~adopted_connection() noexcept override { close(); }

  [[nodiscard]] connection &get() { return *this; }
};

/// A libpqxx transaction that sends no BEGIN, COMMIT or ROLLBACK: commit() only calls `on_commit`.
class passive_transaction final : public pqxx::dbtransaction {
 public:
  passive_transaction(connection &on, std::function<void()> on_commit)
      : namedclass{"transaction", "idem"}, dbtransaction{on}, on_commit_{std::move(on_commit)} {
    Begin();
  }
  ~passive_transaction() noexcept override { End(); }

 private:
  void do_begin() override {}
  void do_commit() override { on_commit_(); }
  void do_abort() override {}
  // The inherited one ends the transaction on any error, savepoints or not.
  pqxx::result do_exec(const char *sql) override { return direct_exec(sql); }

  std::function<void()> on_commit_;
};

inline auto bind_arguments(std::initializer_list<argument> arguments) {
  // The only way in 6.4 to mix text and binary in a list that is made at run time.
  pqxx::internal::params bound;
  for (const argument &each : arguments) {
    const auto &value = each.value();
    bound.lengths.push_back(value ? static_cast<int>(value->size()) : 0);
    bound.nonnulls.push_back(value ? 1 : 0);
    bound.binaries.push_back(each.is_binary() ? 1 : 0);
    if (value && each.is_binary()) {
      bound.bin_strings.emplace_back(*value);
    } else if (value) {
      bound.strings.push_back(*value);
    }
  }
  return bound;
}

#else

struct no_reconnection {
  explicit no_reconnection(connection & /*guarded*/) {}
};

/// A libpqxx connection around a PGconn, which stays valid until this is closed.
class adopted_connection {
 public:
  explicit adopted_connection(owned_pgconn raw)
      : adopted_{connection::seize_raw_connection(raw.release())} {}

  [[nodiscard]] connection &get() { return adopted_; }

 private:
  connection adopted_;
};

/// A libpqxx transaction that sends no BEGIN, COMMIT or ROLLBACK: commit() only calls `on_commit`.
class passive_transaction final : public pqxx::dbtransaction {
 public:
  passive_transaction(connection &on, std::function<void()> on_commit)
      : dbtransaction{on, "idem", nullptr}, on_commit_{std::move(on_commit)} {
    register_transaction();
  }
  ~passive_transaction() noexcept override { close(); }

 private:
#if PQXX_VERSION_MAJOR < 8
  void do_commit() override {
    on_commit_();
  }
#else
  void do_commit(pqxx::sl /*location*/) override {
    on_commit_();
  }
#endif

  std::function<void()> on_commit_;
};

inline auto bind_arguments(std::initializer_list<argument> arguments) {
  pqxx::params bound;
  for (const argument &each : arguments) {
    if (!each.value()) {
      bound.append();
    } else if (each.is_binary()) {
      bound.append(pqxx::binary_cast(*each.value()));
    } else {
      bound.append(pqxx::zview{*each.value()});
    }
  }
  return bound;
}

#endif

inline pqxx::result execute(pqxx::transaction_base &tx, const std::string &sql,
                            std::initializer_list<argument> arguments) {
#if PQXX_VERSION_MAJOR * 100 + PQXX_VERSION_MINOR < 710
  return tx.exec_params(sql, bind_arguments(arguments));
#else
  return tx.exec(sql, bind_arguments(arguments));
#endif
}

inline pqxx::result execute_prepared(pqxx::transaction_base &tx, const std::string &name,
                                     std::initializer_list<argument> arguments) {
#if PQXX_VERSION_MAJOR * 100 + PQXX_VERSION_MINOR < 710
  return tx.exec_prepared(name, bind_arguments(arguments));
#else
  return tx.exec(pqxx::prepped{name}, bind_arguments(arguments));
#endif
}

}  // namespace idem::detail
