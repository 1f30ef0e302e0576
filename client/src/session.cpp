#include "session.hpp"

#include <array>
#include <cstdlib>
#include <new>
#include <utility>

#include "binary_format.hpp"
#include "outcomes.hpp"
#include "sql_errors.hpp"
#include "standby_wait.hpp"
#include "work_transaction.hpp"

namespace idem::detail {
namespace {

constexpr statement commit_statement{"idem COMMIT", "COMMIT"};
// Unlike a transaction id, a setting takes no snapshot, so the work can still begin with LOCK TABLE
// or SET TRANSACTION.
constexpr statement mark_step_statement{"idem step", "SET LOCAL idem_client.in_step = 'yes'"};
// One composite column costs the server less than a function scan and a column for each field.
constexpr statement claim_statement{"idem claim", "SELECT idem_claim($1, $2, $3, $4, $5, $6)"};
constexpr statement complete_statement{"idem complete",
                                       "SELECT idem_complete($1, $2, $3::bytea, $4)"};

statement begin_statement(isolation level) {
  constexpr std::array names{"idem BEGIN", "idem BEGIN 1", "idem BEGIN 2", "idem BEGIN 3"};
  return {names.at(static_cast<std::size_t>(level)), begin_command(level)};
}

owned_pgconn open_connection(const std::string &connection_string) {
  // Without these, a server that vanishes would hold a call for hours. The connection string comes
  // last, so it overrides them.
  const char *connect_timeout = std::getenv("PGCONNECT_TIMEOUT") != nullptr ? "" : "10";
  const std::array<const char *, 7> keywords{"connect_timeout",
                                             "keepalives_idle",
                                             "keepalives_interval",
                                             "keepalives_count",
                                             "tcp_user_timeout",
                                             "dbname",
                                             nullptr};
  const std::array<const char *, 7> values{connect_timeout,           "10",   "5", "3", "25000",
                                           connection_string.c_str(), nullptr};
  owned_pgconn raw{PQconnectdbParams(keywords.data(), values.data(), /*expand_dbname=*/1),
                   PQfinish};
  if (!raw) {
    throw std::bad_alloc{};
  }
  if (PQstatus(raw.get()) != CONNECTION_OK) {
    throw pqxx::broken_connection{PQerrorMessage(raw.get())};
  }
  return raw;
}

claim_result read_claim(const PGresult *rows) {
  const auto [outcome, text, data, meta, attempt, step, state, retry_after] =
      decode_record<8>({PQgetvalue(rows, 0, 0), static_cast<std::size_t>(PQgetlength(rows, 0, 0))});
  claim_result claim{.outcome = parse_claim_outcome(outcome.value_or(""))};
  if (const binary_value body = text ? text : data) {
    claim.body = *body;
  }
  if (meta) {
    claim.meta = decode_jsonb(*meta);
  }
  if (retry_after) {
    claim.retry_after = decode_interval(*retry_after);
  }
  return claim;
}

}  // namespace

session::session(const std::string &connection_string)
    : session{open_connection(connection_string)} {
  pipeline_.prepare_if_direct(std::array{
      begin_statement(isolation::server_default), begin_statement(isolation::read_committed),
      begin_statement(isolation::repeatable_read), begin_statement(isolation::serializable),
      commit_statement, mark_step_statement, claim_statement, complete_statement});
}

session::session(owned_pgconn raw) : raw_{raw.get()}, connection_{std::move(raw)}, pipeline_{raw_} {
  const auto receive = [](void *context, const PGresult *notice) {
    auto &self = *static_cast<session *>(context);
    self.standby_wait_cancelled_ |= reports_cancelled_standby_wait(notice);
    self.pass_on_notice_(nullptr, notice);
  };
  pass_on_notice_ = PQsetNoticeReceiver(raw_, receive, this);
}

session::~session() {
  // Closing a socket with unread input resets it, which the server would log.
  if (is_open() && pipeline_.is_unawaited()) {
    PQconsumeInput(raw_);
  }
}

bool session::is_lost() {
  // After a failed write, libpq reports the loss only once it has read the server's last words and
  // then the end of the stream.
  for (int reads = 0; reads < 2 && is_open(); ++reads) {
    PQconsumeInput(raw_);
  }
  return !is_open();
}

void session::begin(isolation level, bool is_step) {
  pipeline_.queue(begin_statement(level));
  if (is_step) {
    pipeline_.queue(mark_step_statement);
  }
  pipeline_.send();
}

claim_result session::begin_and_claim(isolation level, const request &asked) {
  pipeline_.queue(begin_statement(level));
  pipeline_.queue(
      claim_statement,
      {asked.scope, asked.key, encode_jsonb(asked.request), encoded_interval{asked.ttl}.view(),
       encoded_interval{asked.lease}.view(), encoded_interval{asked.wait}.view()});
  claim_result claim = read_claim(pipeline_.send().get());
  if (claim.outcome != claim_outcome::claimed && claim.outcome != claim_outcome::resumed) {
    // Nothing is held and nothing was written, so the caller has no reason to wait for this.
    pipeline_.queue(commit_statement);
    pipeline_.send_unawaited();
  }
  return claim;
}

void session::work(const std::function<void(pqxx::dbtransaction &)> &body) {
  do_work(for_work(), body);
}

void session::commit() {
  require_healthy_transaction();
  send_commit();
}

void session::complete_and_commit(const request &asked, const response &answer) {
  require_healthy_transaction();
  pipeline_.queue(complete_statement,
                  {asked.scope, asked.key, answer.body, encode_jsonb(answer.meta)});
  send_commit();
}

bool session::reset() noexcept {
  if (!is_open()) {
    return false;
  }
  if (PQpipelineStatus(raw_) != PQ_PIPELINE_OFF) {
    return pipeline_.is_unawaited();
  }
  // Awaited, so that the key is free by the time the caller hears of the failure.
  if (const PGTransactionStatusType status = PQtransactionStatus(raw_);
      status == PQTRANS_INTRANS || status == PQTRANS_INERROR) {
    PQclear(PQexec(raw_, "ROLLBACK"));
  }
  return PQtransactionStatus(raw_) == PQTRANS_IDLE;
}

// COMMIT reports success in a failed transaction, and outside any.
void session::require_healthy_transaction() const {
  const PGTransactionStatusType status = PQtransactionStatus(raw_);
  if (status == PQTRANS_INERROR) {
    throw_sql_error("25P02",
                    "the work caught an SQL error and returned, so its transaction is rolled back; "
                    "use a pqxx::subtransaction to recover from an error",
                    "");
  }
  if (status != PQTRANS_INTRANS) {
    throw pqxx::usage_error{"the work ended its transaction, or left a statement running"};
  }
}

void session::send_commit() {
  standby_wait_cancelled_ = false;
  pipeline_.queue(commit_statement);
  try {
    pipeline_.send();
  } catch (const pqxx::broken_connection &lost) {
    throw commit_unanswered{lost.what()};
  } catch (const pqxx::statement_completion_unknown &unknown) {
    throw commit_unanswered{unknown.what()};
  }
  if (standby_wait_cancelled_) {
    throw commit_unanswered{cancelled_standby_wait};
  }
}

}  // namespace idem::detail
