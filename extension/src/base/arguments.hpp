// Reading and checking arguments. Each reader takes the parameter's position and its SQL name.
#pragma once

#include "base/clock.hpp"
#include "base/datum.hpp"

namespace idem {

inline constexpr size_t kMaxIdentifierBytes = 1024;
inline constexpr size_t kMaxBodyBytes = size_t{16} << 20;

// A response or payload: a bytea is in `bytes`, anything else in `text`, and NULL in neither.
struct Body {
  Value text = kNull;
  Value bytes = kNull;
};

// Raises 54000 for a request, response or payload of more than 16 MiB.
void check_body_size(size_t size, const char *name);

// A scope, key, name or ref: 1 to 1,024 bytes.
std::string_view checked_identifier(Value value, const char *name);

constexpr bool is_topic_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
         c == '_' || c == '-';
}

// 1 to 249 of A-Za-z0-9._-
std::string_view checked_topic(Value value, const char *name);

struct Arguments {
  FunctionCallInfo fcinfo;

  [[nodiscard]] Value value(int position) const { return fcinfo->args[position]; }
  [[nodiscard]] bool is_null(int position) const { return value(position).isnull; }

  [[nodiscard]] Datum required(int position, const char *name) const;
  [[nodiscard]] bool flag(int position, const char *name) const;
  [[nodiscard]] std::optional<int32> optional_int(int position) const;

  [[nodiscard]] std::string_view identifier(int position, const char *name) const;
  [[nodiscard]] std::optional<std::string_view> optional_identifier(int position,
                                                                    const char *name) const;

  // A ttl or lease: above zero.
  [[nodiscard]] Duration duration(int position, const char *name) const;
  // A wait or delay: zero or more.
  [[nodiscard]] Duration timeout(int position, const char *name) const;

  // An anycompatible value of up to 16 MiB. A cast to text runs with the caller's rights.
  [[nodiscard]] Body body(int position, const char *name) const;
  // A jsonb of up to 16 MiB, detoasted, or NULL.
  [[nodiscard]] Value json(int position, const char *name) const;
};

}  // namespace idem
