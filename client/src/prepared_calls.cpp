#include "prepared_calls.hpp"

#include "compat.hpp"
#include "idem/errors.hpp"

namespace idem::detail {

const std::string &prepared_calls::name_of(const std::string &sql) {
  if (const auto known = names_.find(sql); known != names_.end()) {
    return known->second;
  }
  std::string name = "idem call " + std::to_string(names_.size());
  connection_.prepare(name, sql);
  return names_.emplace(sql, std::move(name)).first->second;
}

pqxx::result prepared_calls::run(pqxx::transaction_base &tx, const std::string &sql,
                                 std::initializer_list<argument> arguments) {
  if (current == nullptr || &current->connection_ != &tx.conn() ||
      !current->pipeline_.is_prepared()) {
    return execute(tx, sql, arguments);
  }
  try {
    return execute_prepared(tx, current->name_of(sql), arguments);
  } catch (const pqxx::sql_error &failure) {
    // 0A000 is what a statement gives for good once an update has changed its result's columns.
    const std::string code = sqlstate(failure);
    if (code == "26000" || code == "0A000") {
      current->pipeline_.do_without_prepared();
      throw statements_lost{failure.what()};
    }
    throw;
  }
}

}  // namespace idem::detail
