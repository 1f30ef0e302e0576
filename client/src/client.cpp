#include "idem/client.hpp"

#include <chrono>
#include <optional>
#include <utility>

#include "backoff.hpp"
#include "lease_keeper.hpp"
#include "outcomes.hpp"
#include "pool.hpp"
#include "sql_errors.hpp"

namespace idem {
namespace {

using detail::is_a;
using std::chrono::steady_clock;

/// What the earlier attempts of a call may have left behind.
struct attempt_history {
  /// A backend that has not yet noticed may still hold the key.
  bool lost_connection = false;
  /// A COMMIT is unanswered.
  bool in_doubt = false;
  /// From before the last completion was sent, which is when its ttl starts at the earliest.
  steady_clock::time_point doubt_began{};
};

/// in_progress, where the holder may be this call's own earlier attempt.
struct maybe_held_by_self : in_progress {
  explicit maybe_held_by_self(const in_progress &held) : in_progress{held} {}
};

/// Only the loss of the call's own connection counts: the work may have others.
bool is_lost_connection(const std::exception &failure,
                        const std::optional<detail::pool::loan> &loan) {
  return loan ? is_a<pqxx::failure>(failure) && loan->get().is_lost()
              : is_a<pqxx::broken_connection>(failure);
}

/// The next attempt does without prepared statements.
bool is_lost_statement(const std::exception &failure, detail::session &session) {
  const std::string code = sqlstate(failure);
  return !session.is_prepared() && (code == "26000" || code == "0A000");
}

template <class Attempt>
auto with_retries(detail::pool &pool, const transaction_options &options, Attempt attempt) {
  detail::backoff pauses{options.retry_deadline.value_or(pool.options().retry_deadline)};
  const isolation level = options.isolation.value_or(pool.options().isolation);
  attempt_history history;
  for (;;) {
    std::optional<detail::pool::loan> loan;
    bool was_prepared = false;
    try {
      was_prepared = loan.emplace(pool).get().is_prepared();
      return attempt(loan->get(), level, history);
    } catch (const std::exception &failure) {
      bool retry = detail::is_conflict(failure) || is_a<maybe_held_by_self>(failure) ||
                   (was_prepared && is_lost_statement(failure, loan->get()));
      if (is_lost_connection(failure, loan)) {
        history.lost_connection = retry = true;
      }
      if (is_a<detail::commit_unanswered>(failure)) {
        history.in_doubt = true;
        retry = options.idempotent;
      }
      loan.reset();
      if (retry && pauses.pause()) {
        continue;
      }
      if (history.in_doubt) {
        throw pqxx::in_doubt_error{
            std::string{"the reply to COMMIT was lost, so the work may or may not be done: "} +
            failure.what()};
      }
      throw;
    }
  }
}

/// A claim's answer shows what became of an unanswered COMMIT, or throws if it cannot yet.
void settle(attempt_history &history, const request &asked, claim_outcome outcome) {
  if (!history.in_doubt || outcome == claim_outcome::in_progress) {
    return;
  }
  const auto elapsed = std::chrono::ceil<duration>(steady_clock::now() - history.doubt_began);
  if (outcome != claim_outcome::replay && elapsed >= asked.ttl) {
    throw error{"the key's ttl passed before the server could be asked"};
  }
  history.in_doubt = false;
}

reply attempt_request(detail::session &session, isolation level, attempt_history &history,
                      const request &asked, const detail::request_work &work) {
  claim_result claim = session.begin_and_claim(level, asked);
  settle(history, asked, claim.outcome);
  if (claim.outcome != claim_outcome::claimed) {
    try {
      return detail::reply_without_work(asked, std::move(claim));
    } catch (const in_progress &held) {
      if (history.lost_connection || history.in_doubt) {
        throw maybe_held_by_self{held};
      }
      throw;
    }
  }
  response answer;
  session.work([&](pqxx::dbtransaction &tx) { answer = work(tx); });
  history.doubt_began = steady_clock::now();
  session.complete_and_commit(asked, answer);
  return {.body = std::move(answer.body), .meta = std::move(answer.meta)};
}

}  // namespace

client::client(std::string connection_string, client_options options)
    : pool_{std::make_unique<detail::pool>(std::move(connection_string), std::move(options))},
      reserve_{std::make_unique<detail::reserve_pool>()} {}

client::client(client &&other) noexcept = default;
client &client::operator=(client &&other) noexcept = default;
client::~client() = default;

const std::string &client::connection_string() const {
  return pool_->connection_string();
}

const client_options &client::options() const {
  return pool_->options();
}

reply client::run_request(const request &asked, const detail::request_work &work,
                          const transaction_options &options) {
  transaction_options guarded_by_key = options;
  guarded_by_key.idempotent = true;
  return with_retries(*pool_, guarded_by_key,
                      [&](detail::session &session, isolation level, attempt_history &history) {
                        return attempt_request(session, level, history, asked, work);
                      });
}

void client::run_transaction(const std::function<void(pqxx::dbtransaction &)> &work,
                             const transaction_options &options, bool is_step) {
  with_retries(*pool_, options,
               [&](detail::session &session, isolation level, attempt_history & /*history*/) {
                 session.begin(level, is_step);
                 session.work(work);
                 session.commit();
               });
}

}  // namespace idem
