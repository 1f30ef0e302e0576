// One pooled connection, and the few things that the client says on it itself.
#pragma once

#include <functional>
#include <string>

#include "compat.hpp"
#include "idem/requests.hpp"
#include "pipeline.hpp"
#include "prepared_calls.hpp"

namespace idem::detail {

/// COMMIT was sent, and there is no telling what became of it.
struct commit_unanswered : pqxx::failure {
  using failure::failure;
};

/// Each call is one round trip.
class session {
 public:
  /// Connects, or throws pqxx::broken_connection.
  explicit session(const std::string &connection_string);
  session(const session &) = delete;
  session &operator=(const session &) = delete;
  ~session();

  [[nodiscard]] connection &for_work() { return connection_.get(); }
  /// After a failure: whether it took the connection with it.
  [[nodiscard]] bool is_lost();

  /// Turns false once its prepared statements are found to be gone.
  [[nodiscard]] bool is_prepared() { return pipeline_.is_prepared(); }

  /// A step's transaction gets the mark that checkpoint_result looks for.
  void begin(isolation level, bool is_step);
  /// The result has no attempt, step or state. The transaction is left open only on an outcome that
  /// holds the key.
  [[nodiscard]] claim_result begin_and_claim(isolation level, const request &asked);
  /// Between a begin and a commit.
  void work(const std::function<void(pqxx::dbtransaction &)> &body);
  void commit();
  void complete_and_commit(const request &asked, const response &answer);

  /// Rolls back what is open, and says whether the connection can be used again.
  [[nodiscard]] bool reset() noexcept;

 private:
  explicit session(owned_pgconn raw);

  [[nodiscard]] bool is_open() { return for_work().is_open() && !pipeline_.is_broken(); }
  void require_healthy_transaction() const;
  void send_commit();

  PGconn *raw_;
  adopted_connection connection_;
  pipeline pipeline_;
  prepared_calls calls_{connection_.get(), pipeline_.is_prepared()};
  /// libpq's own receiver, which calls libpqxx's handlers.
  PQnoticeReceiver pass_on_notice_ = nullptr;
  bool standby_wait_cancelled_ = false;
};

}  // namespace idem::detail
