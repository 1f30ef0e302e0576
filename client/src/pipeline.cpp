#include "pipeline.hpp"

#include <array>
#include <climits>
#include <string>
#include <utility>

#include "sql_errors.hpp"

namespace idem::detail {

void pipeline::prepare_if_direct(std::span<const statement> statements) {
  // A pooler makes up the process id that it gives a client at start-up.
  const raw_result backend{PQexec(raw_, "SELECT pg_catalog.pg_backend_pid()")};
  check(PQstatus(raw_) == CONNECTION_OK ? 1 : 0);
  if (PQntuples(backend.get()) != 1 ||
      PQgetvalue(backend.get(), 0, 0) != std::to_string(PQbackendPID(raw_))) {
    return;
  }
  start_batch();
  for (const statement &each : statements) {
    check(PQsendPrepare(raw_, each.name, each.sql, 0, nullptr));
  }
  end_batch();
  // If the extension is missing, the first call that needs it will say so.
  prepared_ = !read_batch().first_error;
  check(PQexitPipelineMode(raw_));
}

void pipeline::queue(const statement &next, std::initializer_list<binary_value> values) {
  constexpr std::size_t most_values = 6;
  constexpr int binary = 1;
  std::array<const char *, most_values> data{};
  std::array<int, most_values> lengths{};
  std::array<int, most_values> formats{};
  int count = 0;
  for (const binary_value &value : values) {
    if (value) {
      if (value->size() > INT_MAX / 2) {
        throw_sql_error("54000",
                        "a value of " + std::to_string(value->size()) + " bytes is too long",
                        next.sql);
      }
      data.at(count) = value->empty() ? "" : value->data();
      lengths.at(count) = static_cast<int>(value->size());
    }
    formats.at(count++) = binary;
  }

  start_batch();
  check(prepared_ ? PQsendQueryPrepared(raw_, next.name, count, data.data(), lengths.data(),
                                        formats.data(), binary)
                  : PQsendQueryParams(raw_, next.sql, count, nullptr, data.data(), lengths.data(),
                                      formats.data(), binary));
}

raw_result pipeline::send() {
  end_batch();
  discard_unawaited();
  results batch = read_batch();
  check(PQexitPipelineMode(raw_));
  if (!batch.first_error) {
    return std::move(batch.rows);
  }
  const char *message = PQresultErrorMessage(batch.first_error.get());
  const std::string code = PQresultErrorField(batch.first_error.get(), PG_DIAG_SQLSTATE);
  // As after DEALLOCATE ALL.
  prepared_ = prepared_ && code != "26000";
  throw_sql_error(code, message, "");
}

void pipeline::send_unawaited() {
  end_batch();
  unawaited_ = true;
}

void pipeline::start_batch() {
  if (queuing_) {
    return;
  }
  // When the old batch ends, PgBouncer may give its backend away with half of the new one sent.
  if (!prepared_) {
    discard_unawaited();
  }
  check(PQenterPipelineMode(raw_));
  queuing_ = true;
}

void pipeline::end_batch() {
  check(PQpipelineSync(raw_));
  queuing_ = false;
}

pipeline::results pipeline::read_batch() {
  results batch;
  for (;;) {
    raw_result next{PQgetResult(raw_)};
    if (!next) {
      // One null ends each statement's results.
      next.reset(PQgetResult(raw_));
    }
    const ExecStatusType status = PQresultStatus(next.get());
    if (status == PGRES_PIPELINE_SYNC) {
      return batch;
    }
    // An error with no SQLSTATE is libpq's own. After a failed write, PQstatus does not show it.
    if (status == PGRES_FATAL_ERROR &&
        PQresultErrorField(next.get(), PG_DIAG_SQLSTATE) == nullptr) {
      // The server's last words, if it had any, say more.
      fail(batch.first_error ? PQresultErrorMessage(batch.first_error.get())
                             : PQerrorMessage(raw_));
    }
    if (status == PGRES_TUPLES_OK) {
      batch.rows = std::move(next);
    } else if (status == PGRES_FATAL_ERROR && !batch.first_error) {
      batch.first_error = std::move(next);
    }
  }
}

void pipeline::discard_unawaited() {
  if (std::exchange(unawaited_, false)) {
    read_batch();
  }
}

void pipeline::check(int libpq_succeeded) {
  if (libpq_succeeded == 0) {
    fail(PQerrorMessage(raw_));
  }
}

void pipeline::fail(const char *message) {
  broken_ = true;
  throw pqxx::broken_connection{message};
}

}  // namespace idem::detail
