// Faster wrappers on a connection of your own.
#pragma once

#include <memory>

#include "idem/types.hpp"

namespace idem {

namespace detail {
class prepared_calls;
}  // namespace detail

/// While this exists, each wrapper on the connection is prepared at its first use, as in a client's
/// pool. The connection must outlive it and stay where it is. A second one throws
/// pqxx::usage_error.
///
/// Destroy it outside any transaction, or its statements stay until the connection closes.
///
/// It is for a connection that keeps its prepared statements: not one behind PgBouncer before 1.21.
/// If they are lost, as by DISCARD ALL, one call throws pqxx::sql_error and the rest do without.
class prepared_wrappers {
 public:
  explicit prepared_wrappers(connection &own);
  prepared_wrappers(const prepared_wrappers &) = delete;
  prepared_wrappers &operator=(const prepared_wrappers &) = delete;
  ~prepared_wrappers();

 private:
  bool usable_ = true;
  std::unique_ptr<detail::prepared_calls> calls_;
};

}  // namespace idem
