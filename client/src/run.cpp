#include "idem/run.hpp"

#include <utility>

#include "backoff.hpp"
#include "compat.hpp"
#include "outcomes.hpp"
#include "sql_errors.hpp"
#include "work_transaction.hpp"

namespace idem::detail {
namespace {

/// Gives `statements` a handle on the connection that sends nothing of its own.
template <class Statements>
auto bare(connection &own, Statements statements) {
  passive_transaction tx{own, [] {}};
  return statements(tx);
}

void roll_back(connection &own) noexcept {
  try {
    bare(own, [](auto &tx) { tx.exec("ROLLBACK"); });
  } catch (const std::exception &) {
    // The connection is lost, and the transaction with it.
  }
}

void commit_own(pqxx::transaction_base &tx) {
  try {
    // Only a warning says that the wait for a standby was cancelled, and libpqxx keeps those.
    tx.exec("COMMIT; SELECT idem.check_commit()");
  } catch (const pqxx::failure &failure) {
    const std::string code = sqlstate(failure);
    if (!tx.conn().is_open() || code.empty() || code == "40003" || code == "57014") {
      throw pqxx::in_doubt_error{
          std::string{"COMMIT was not confirmed; run the request again to settle it: "} +
          failure.what()};
    }
    throw;
  }
}

reply claim_and_work(connection &own, const request &asked, const request_work &work) {
  claim_result claimed = bare(own, [&](auto &tx) { return claim(tx, asked); });
  if (claimed.outcome != claim_outcome::claimed) {
    reply stored = reply_without_work(asked, std::move(claimed));
    roll_back(own);
    return stored;
  }
  response answer;
  do_work(own, [&](pqxx::dbtransaction &tx) { answer = work(tx); });
  bare(own, [&](auto &tx) {
    // This fails if the work swallowed an error or ended the transaction in SQL.
    complete(tx, asked.scope, asked.key, answer);
    commit_own(tx);
  });
  return {.body = std::move(answer.body), .meta = std::move(answer.meta)};
}

reply attempt_on(connection &own, const request &asked, const request_work &work, isolation level) {
  // Outside the guard: if the caller has a transaction open, this throws and must leave it alone.
  bare(own, [&](auto &tx) { tx.exec(begin_command(level)); });
  const no_reconnection guard{own};
  try {
    return claim_and_work(own, asked, work);
  } catch (const pqxx::sql_error &failure) {
    roll_back(own);
    if (!own.is_open()) {
      throw pqxx::broken_connection{failure.what()};
    }
    throw;
  } catch (...) {
    roll_back(own);
    throw;
  }
}

}  // namespace

reply run(connection &own, const request &asked, const request_work &work,
          const transaction_options &options) {
  backoff pauses{options.retry_deadline.value_or(default_retry_deadline)};
  for (;;) {
    try {
      return attempt_on(own, asked, work, options.isolation.value_or(isolation::server_default));
    } catch (const std::exception &failure) {
      if (!is_conflict(failure) || !pauses.pause()) {
        throw;
      }
    }
  }
}

}  // namespace idem::detail
