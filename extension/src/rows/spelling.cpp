#include "rows/spelling.hpp"

extern "C" {
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/syscache.h"
}

namespace idem::rows {
namespace {

std::string_view spelling_of(const Column *column) {
  const Oid type = column->type;
  if (is_integer_type(type)) {
    return "integer";
  }
  if (type_is_enum(type)) {
    return "enum";
  }
  if (TypeCategory(type) == TYPCATEGORY_STRING) {
    return "text";
  }
  // Not format_type, which depends on the session's settings.
  HeapTuple tuple = typeidType(type);
  const char *name = typeTypeName(tuple);
  ReleaseSysCache(tuple);
  return name;
}

// A numeric is named without its trailing zeros, which a cast to text keeps.
bool reads_the_same(std::string_view current, std::string_view earlier) {
  const auto is_number = [](std::string_view name) {
    return name == "integer" || name == "numeric";
  };
  return current == earlier || (is_number(current) && is_number(earlier)) ||
         (current == "text" && (earlier == "integer" || earlier == "uuid" || earlier == "enum"));
}

}  // namespace

Spellings spellings_of(std::span<const Column *const> key) {
  const auto spellings = allocate<std::string_view>(key.size());
  std::ranges::transform(key, spellings.begin(), spelling_of);
  return spellings;
}

bool keeps_names(Spellings current, Spellings earlier) {
  return std::ranges::equal(current, earlier, reads_the_same);
}

}  // namespace idem::rows
