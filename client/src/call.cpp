#include "call.hpp"

#include <libpq-fe.h>

#include <memory>
#include <new>

#include "idem/errors.hpp"
#include "prepared_calls.hpp"
#include "sql_errors.hpp"

namespace idem::detail {
namespace {

template <class Element, class Append>
std::string array_literal(const std::vector<Element> &elements, Append append) {
  std::string literal = "{";
  for (const Element &element : elements) {
    if (literal.size() > 1) {
      literal += ',';
    }
    append(literal, element);
  }
  literal += '}';
  return literal;
}

void append_quoted(std::string &literal, const std::string &text) {
  literal += '"';
  for (const char character : text) {
    if (character == '"' || character == '\\') {
      literal += '\\';
    }
    literal += character;
  }
  literal += '"';
}

}  // namespace

argument::argument(std::string_view text) : value_{text} {
  if (const auto position = text.find('\0'); position != std::string_view::npos) {
    throw_sql_error("22021",
                    "text cannot hold a NUL byte, found after \"" +
                        std::string{text.substr(0, position).substr(0, 100)} + '"',
                    "");
  }
}

argument::argument(duration interval)
    : value_{std::to_string(interval.count()) + " microseconds"} {}

argument::argument(const std::vector<std::string> &texts)
    : argument{array_literal(texts, append_quoted)} {}

argument::argument(const std::vector<std::int64_t> &numbers)
    : value_{array_literal(numbers, [](std::string &literal, std::int64_t number) {
        literal += std::to_string(number);
      })} {}

std::optional<std::string> row::text(const char *column) const {
  const auto field = result_[number_][column];
  if (field.is_null()) {
    return std::nullopt;
  }
  return std::string(field.c_str(), field.size());
}

std::optional<std::string> row::bytea(const char *column) const {
  const auto field = result_[number_][column];
  if (field.is_null()) {
    return std::nullopt;
  }
  std::size_t size = 0;
  const std::unique_ptr<unsigned char, decltype(&PQfreemem)> data{
      PQunescapeBytea(reinterpret_cast<const unsigned char *>(field.c_str()), &size), PQfreemem};
  if (!data) {
    throw std::bad_alloc{};
  }
  return std::string(reinterpret_cast<const char *>(data.get()), size);
}

std::optional<bool> row::boolean(const char *column) const {
  return integer<bool>(column);
}

std::optional<duration> row::seconds(const char *column) const {
  const auto field = result_[number_][column];
  if (field.is_null()) {
    return std::nullopt;
  }
  return std::chrono::round<duration>(std::chrono::duration<double>{field.as<double>()});
}

std::vector<row> call(pqxx::transaction_base &tx, const std::string &sql,
                      std::initializer_list<argument> arguments) {
  try {
    const pqxx::result result = prepared_calls::run(tx, sql, arguments);
    std::vector<row> rows;
    rows.reserve(result.size());
    for (int number = 0; number < static_cast<int>(result.size()); ++number) {
      rows.emplace_back(result, number);
    }
    return rows;
  } catch (const pqxx::sql_error &failure) {
    if (const std::string code = sqlstate(failure); code.starts_with("ID")) {
      throw_sql_error(code, failure.what(), sql);
    }
    throw;
  }
}

row call_one(pqxx::transaction_base &tx, const std::string &sql,
             std::initializer_list<argument> arguments) {
  std::vector<row> rows = call(tx, sql, arguments);
  if (rows.size() != 1) {
    throw pqxx::unexpected_rows{"expected one row, not " + std::to_string(rows.size()) + ", from " +
                                sql};
  }
  return std::move(rows.front());
}

}  // namespace idem::detail
