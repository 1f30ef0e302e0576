#include "work_transaction.hpp"

#include "compat.hpp"

namespace idem::detail {

const char *begin_command(isolation level) {
  switch (level) {
    case isolation::read_committed:
      return "BEGIN ISOLATION LEVEL READ COMMITTED";
    case isolation::repeatable_read:
      return "BEGIN ISOLATION LEVEL REPEATABLE READ";
    case isolation::serializable:
      return "BEGIN ISOLATION LEVEL SERIALIZABLE";
    case isolation::server_default:
      break;
  }
  return "BEGIN";
}

void do_work(connection &on, const std::function<void(pqxx::dbtransaction &)> &work) {
  bool returned = false;
  passive_transaction tx{
      on, [&returned] {
        if (!returned) {
          throw pqxx::usage_error{"the work must not call commit(): idem commits when it returns"};
        }
      }};
  work(tx);
  returned = true;
  // This sends nothing. It has libpqxx check for an abort, a lost connection or an open stream.
  tx.commit();
}

}  // namespace idem::detail
