#include "http_fields.hpp"

#include <algorithm>

namespace idem::http {
namespace {

std::string_view trimmed(std::string_view value) {
  value.remove_prefix(std::min(value.find_first_not_of(" \t"), value.size()));
  return value.substr(0, value.find_last_not_of(" \t") + 1);
}

/// RFC 8941, 4.2.5. Parameters after the string mean nothing here, but a comma starts a second key.
std::string unquoted(std::string_view value) {
  std::string key;
  for (std::size_t at = 1; at < value.size(); ++at) {
    if (value[at] == '"') {
      const std::string_view rest = value.substr(at + 1);
      const bool alone =
          rest.empty() || (rest.front() == ';' && rest.find(',') == std::string_view::npos);
      return alone ? key : "";
    }
    if (value[at] == '\\' && (++at == value.size() || (value[at] != '"' && value[at] != '\\'))) {
      break;
    }
    key += value[at];
  }
  return {};
}

}  // namespace

bool is_named(std::string_view text, std::string_view lower_case) {
  return std::equal(text.begin(), text.end(), lower_case.begin(), lower_case.end(),
                    [](char any, char lower) {
                      return (any >= 'A' && any <= 'Z' ? any - 'A' + 'a' : any) == lower;
                    });
}

std::vector<std::string_view> values_of(const fields &headers, std::string_view lower_case_name) {
  std::vector<std::string_view> values;
  for (const auto &[name, value] : headers) {
    if (is_named(name, lower_case_name)) {
      values.push_back(trimmed(value));
    }
  }
  return values;
}

std::string parse_key(std::string_view value) {
  if (!std::all_of(value.begin(), value.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    return {};
  }
  if (value.starts_with('"')) {
    return unquoted(value);
  }
  return value.find_first_of("\", ") == std::string_view::npos ? std::string{value} : "";
}

bool declares_json(const fields &headers) {
  const std::vector<std::string_view> types = values_of(headers, "content-type");
  if (types.empty()) {
    return false;
  }
  const std::string_view type = trimmed(types.front().substr(0, types.front().find(';')));
  return is_named(type, "application/json") ||
         is_named(type.substr(std::min(type.rfind('+'), type.size())), "+json");
}

}  // namespace idem::http
