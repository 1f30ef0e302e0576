// The wrappers' statements, each prepared at its first use on a pooled connection. Parsing and
// planning one would otherwise cost more than running it.
#pragma once

#include <initializer_list>
#include <string>
#include <unordered_map>
#include <utility>

#include "call.hpp"
#include "pipeline.hpp"

namespace idem::detail {

class prepared_calls {
 public:
  prepared_calls(connection &on, pipeline &batches) : connection_{on}, pipeline_{batches} {}

  /// While one exists, wrappers on this thread find the statements. They get only a transaction.
  class in_use {
   public:
    explicit in_use(prepared_calls &calls) : outer_{std::exchange(current, &calls)} {}
    in_use(const in_use &) = delete;
    in_use &operator=(const in_use &) = delete;
    ~in_use() { current = outer_; }

   private:
    prepared_calls *outer_;
  };

  /// As an unnamed statement on a caller's own connection, and behind a pooler.
  static pqxx::result run(pqxx::transaction_base &tx, const std::string &sql,
                          std::initializer_list<argument> arguments);

 private:
  const std::string &name_of(const std::string &sql);

  static inline thread_local prepared_calls *current = nullptr;

  connection &connection_;
  pipeline &pipeline_;
  std::unordered_map<std::string, std::string> names_;
};

}  // namespace idem::detail
