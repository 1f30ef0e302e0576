#include "support/session.hpp"

#include "support/environment.hpp"

namespace idem::test {
namespace {

std::vector<const char *> pointers_to(const parameters &values) {
  std::vector<const char *> pointers;
  for (const auto &value : values) {
    pointers.push_back(value ? value->c_str() : nullptr);
  }
  return pointers;
}

lines lines_of(const PGresult *result) {
  lines all(PQntuples(result));
  for (int row = 0; row < PQntuples(result); ++row) {
    for (int column = 0; column < PQnfields(result); ++column) {
      all[row].append(column > 0 ? "|" : "").append(PQgetvalue(result, row, column));
    }
  }
  return all;
}

}  // namespace

session::session(const endpoint &to) : connection_{PQconnectdb(to.conninfo().c_str()), PQfinish} {
  require_open();
  PQsetNoticeProcessor(
      raw(), [](void * /*context*/, const char * /*notice*/) {}, nullptr);
}

void session::exec(const std::string &sql, const parameters &values) {
  send(sql, values);
  receive();
}

lines session::rows(const std::string &sql, const parameters &values) {
  send(sql, values);
  return receive();
}

std::string session::value(const std::string &sql, const parameters &values) {
  lines all = rows(sql, values);
  if (all.size() != 1) {
    throw std::runtime_error{std::to_string(all.size()) + " rows, not one, from " + sql};
  }
  return std::move(all.front());
}

std::int64_t session::number(const std::string &sql, const parameters &values) {
  return std::stoll(value(sql, values));
}

std::string session::sqlstate(const std::string &sql, const parameters &values) {
  try {
    exec(sql, values);
    return "00000";
  } catch (const sql_failure &failure) {
    return failure.sqlstate;
  }
}

void session::wait_for(const std::string &sql, const parameters &values) {
  wait_until(sql, [&] { return rows(sql, values) == lines{"t"}; });
}

void session::send(const std::string &sql, const parameters &values) {
  const int sent =
      values.empty() ? PQsendQuery(raw(), sql.c_str())
                     : PQsendQueryParams(raw(), sql.c_str(), static_cast<int>(values.size()),
                                         nullptr, pointers_to(values).data(), nullptr, nullptr, 0);
  if (sent == 0) {
    require_open();
    throw std::logic_error{PQerrorMessage(raw())};
  }
}

lines session::receive() {
  lines last;
  std::optional<sql_failure> failure;
  while (PGresult *result = PQgetResult(raw())) {
    if (PQresultStatus(result) == PGRES_FATAL_ERROR && !failure) {
      const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
      failure.emplace(PQresultErrorMessage(result), code != nullptr ? code : "08006");
    }
    last = lines_of(result);
    PQclear(result);
  }
  if (failure) {
    throw sql_failure{*failure};
  }
  require_open();
  return last;
}

void session::prepare(const std::string &name, const std::string &sql) {
  PQsendPrepare(raw(), name.c_str(), sql.c_str(), 0, nullptr);
  receive();
}

lines session::run_prepared(const std::string &name, const parameters &values) {
  PQsendQueryPrepared(raw(), name.c_str(), static_cast<int>(values.size()),
                      pointers_to(values).data(), nullptr, nullptr, 0);
  return receive();
}

void session::reconnect() {
  PQreset(raw());
  require_open();
}

void session::require_open() const {
  if (PQstatus(raw()) != CONNECTION_OK) {
    throw sql_failure{PQerrorMessage(raw()), "08006"};
  }
}

}  // namespace idem::test
