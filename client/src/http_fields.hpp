// Reading the few header fields that idem::http cares about.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "idem/http.hpp"

namespace idem::http {

inline constexpr std::size_t max_key_bytes = 1024;

/// `lower_case` is compared with `text` in any case.
[[nodiscard]] bool is_named(std::string_view text, std::string_view lower_case);

/// The values of a field, without surrounding white space.
[[nodiscard]] std::vector<std::string_view> values_of(const fields &headers,
                                                      std::string_view lower_case_name);

/// The key in a structured-field string or a bare word; empty if the value is neither.
[[nodiscard]] std::string parse_key(std::string_view value);

/// Whether the Content-Type is application/json, or ends in +json.
[[nodiscard]] bool declares_json(const fields &headers);

}  // namespace idem::http
