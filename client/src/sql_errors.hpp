// From SQLSTATEs to exceptions.
#pragma once

#include <exception>
#include <string>

namespace idem::detail {

/// Throws the exception of idem/errors.hpp or of libpqxx that stands for `code`.
[[noreturn]] void throw_sql_error(const std::string &code, const std::string &message,
                                  const std::string &sql);

/// A deadlock or a serialisation failure: the transaction rolled back, and may work next time.
[[nodiscard]] bool is_conflict(const std::exception &failure);

template <class Error>
[[nodiscard]] bool is_a(const std::exception &failure) {
  return dynamic_cast<const Error *>(&failure) != nullptr;
}

}  // namespace idem::detail
