#include "prepared_calls.hpp"

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <utility>

#include "compat.hpp"
#include "idem/errors.hpp"
#include "idem/prepared.hpp"

namespace idem::detail {
namespace {

struct calls_directory {
  std::shared_mutex mutex;
  std::unordered_map<const connection *, prepared_calls *> by_connection;
};

calls_directory &directory() {
  // Never destroyed, since a client in a static variable may outlast it.
  static auto &shared = *new calls_directory;
  return shared;
}

prepared_calls *calls_on(const connection &on) {
  const std::shared_lock lock{directory().mutex};
  const auto found = directory().by_connection.find(&on);
  return found == directory().by_connection.end() ? nullptr : found->second;
}

}  // namespace

prepared_calls::prepared_calls(connection &on, bool &usable) : connection_{on}, usable_{usable} {
  const std::scoped_lock lock{directory().mutex};
  if (!directory().by_connection.emplace(&on, this).second) {
    throw pqxx::usage_error{"this connection's wrappers are prepared already"};
  }
}

prepared_calls::~prepared_calls() {
  const std::scoped_lock lock{directory().mutex};
  directory().by_connection.erase(&connection_);
}

void prepared_calls::deallocate() noexcept {
  try {
    if (!usable_ || !connection_.is_open()) {
      return;
    }
    // This throws if the caller has a transaction open, which a failure here would abort unseen.
    const pqxx::nontransaction outside_any{connection_};
    for (const auto &[sql, name] : names_) {
      connection_.unprepare(name);
    }
  } catch (const std::exception &) {
    // They stay until the connection closes.
  }
}

const std::string &prepared_calls::name_of(const std::string &sql) {
  if (const auto known = names_.find(sql); known != names_.end()) {
    return known->second;
  }
  // The connection may still have the statements of an earlier object.
  static std::atomic<std::uint64_t> names_given = 0;
  std::string name = "idem call " + std::to_string(names_given++);
  connection_.prepare(name, sql);
  return names_.emplace(sql, std::move(name)).first->second;
}

pqxx::result prepared_calls::run(pqxx::transaction_base &tx, const std::string &sql,
                                 std::initializer_list<argument> arguments) {
  prepared_calls *calls = calls_on(tx.conn());
  if (calls == nullptr || !calls->usable_) {
    return execute(tx, sql, arguments);
  }
  try {
    return execute_prepared(tx, calls->name_of(sql), arguments);
  } catch (const pqxx::sql_error &failure) {
    // 0A000 is what a statement gives for good once an update has changed its result's columns.
    const std::string code = sqlstate(failure);
    calls->usable_ = code != "26000" && code != "0A000";
    throw;
  }
}

}  // namespace idem::detail

namespace idem {

prepared_wrappers::prepared_wrappers(connection &own)
    : calls_{std::make_unique<detail::prepared_calls>(own, usable_)} {}

prepared_wrappers::~prepared_wrappers() {
  calls_->deallocate();
}

}  // namespace idem
