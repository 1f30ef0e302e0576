// The wrappers' statements, each prepared at its first use on a connection. Parsing and planning
// one would otherwise cost more than running it.
#pragma once

#include <initializer_list>
#include <string>
#include <unordered_map>

#include "call.hpp"

namespace idem::detail {

/// While one exists, wrappers find it by their transaction's connection.
class prepared_calls {
 public:
  /// Statements are used only while `usable` is true, and it turns false once they are lost.
  prepared_calls(connection &on, bool &usable);
  prepared_calls(const prepared_calls &) = delete;
  prepared_calls &operator=(const prepared_calls &) = delete;
  ~prepared_calls();

  /// For a connection that stays open afterwards.
  void deallocate() noexcept;

  /// As an unnamed statement on a connection that has none.
  static pqxx::result run(pqxx::transaction_base &tx, const std::string &sql,
                          std::initializer_list<argument> arguments);

 private:
  const std::string &name_of(const std::string &sql);

  connection &connection_;
  bool &usable_;
  std::unordered_map<std::string, std::string> names_;
};

}  // namespace idem::detail
