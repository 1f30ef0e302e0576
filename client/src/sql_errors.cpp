#include "sql_errors.hpp"

#include <array>
#include <string_view>

#include "compat.hpp"
#include "idem/errors.hpp"

namespace idem {
namespace detail {
namespace {

struct error_kind {
  std::string_view code_or_class;
  void (*raise)(const std::string &message, const std::string &sql, const std::string &code);
  bool (*matches)(const std::exception &);
};

template <class Error>
constexpr error_kind kind_of(std::string_view code_or_class) {
  return {code_or_class,
          [](const std::string &message, const std::string &sql, const std::string &code) {
            throw make_error<Error>(message, sql, code);
          },
          is_a<Error>};
}

// What a claim, a completion or a COMMIT (with its deferred triggers) can raise. A code comes
// before its class.
constexpr std::array error_kinds{
    kind_of<claim_not_held>("ID001"),
    kind_of<stale_fence>("ID002"),
    kind_of<already_decided>("ID003"),
    kind_of<failed_outcome>("ID004"),
    kind_of<pqxx::feature_not_supported>("0A"),
    kind_of<pqxx::data_exception>("22"),
    kind_of<pqxx::restrict_violation>("23001"),
    kind_of<pqxx::not_null_violation>("23502"),
    kind_of<pqxx::foreign_key_violation>("23503"),
    kind_of<pqxx::unique_violation>("23505"),
    kind_of<pqxx::check_violation>("23514"),
    kind_of<pqxx::integrity_constraint_violation>("23"),
    kind_of<pqxx::serialization_failure>("40001"),
    kind_of<pqxx::statement_completion_unknown>("40003"),
    kind_of<pqxx::deadlock_detected>("40P01"),
    kind_of<pqxx::insufficient_privilege>("42501"),
    kind_of<pqxx::undefined_function>("42883"),
    kind_of<pqxx::disk_full>("53100"),
    kind_of<pqxx::insufficient_resources>("53"),
    kind_of<pqxx::plpgsql_raise>("P0001"),
    kind_of<pqxx::plpgsql_error>("P0"),
};

}  // namespace

void throw_sql_error(const std::string &code, const std::string &message, const std::string &sql) {
  for (const error_kind &kind : error_kinds) {
    if (code.starts_with(kind.code_or_class)) {
      kind.raise(message, sql, code);
    }
  }
  throw make_error<pqxx::sql_error>(message, sql, code);
}

bool is_conflict(const std::exception &failure) {
  return is_a<pqxx::serialization_failure>(failure) || is_a<pqxx::deadlock_detected>(failure);
}

}  // namespace detail

std::string sqlstate(const std::exception &failure) {
  const auto *reported = dynamic_cast<const pqxx::sql_error *>(&failure);
  if (reported != nullptr && !reported->sqlstate().empty()) {
    return std::string{reported->sqlstate()};
  }
  for (const detail::error_kind &kind : detail::error_kinds) {
    if (kind.code_or_class.size() == 5 && kind.matches(failure)) {
      return std::string{kind.code_or_class};
    }
  }
  return {};
}

}  // namespace idem
