// Conversions between C++ values and possibly null Datums.
#pragma once

#include "base/server.hpp"

namespace idem {

using Value = NullableDatum;

inline constexpr Value kNull{0, true};

constexpr Value value_of(Datum datum) {
  return {datum, false};
}

inline Value text_value(std::string_view text) {
  return value_of(
      PointerGetDatum(cstring_to_text_with_len(text.data(), static_cast<int>(text.size()))));
}

inline Value text_value_or_null(std::optional<std::string_view> text) {
  return text ? text_value(*text) : kNull;
}

// The bytes of a text or bytea, detoasted. They are not NUL-terminated.
inline std::string_view bytes_of(Datum datum) {
  const varlena *value = PG_DETOAST_DATUM_PACKED(datum);
  return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

// For messages.
inline const char *c_string(std::string_view text) {
  return pnstrdup(text.data(), text.size());
}

}  // namespace idem
