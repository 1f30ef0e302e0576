// HTTP messages as a claim's request and response. These are stored formats.
//
// Text from a message is percent-encoded in JSON strings: it can be any bytes, which JSON cannot
// hold, and it then comes back from jsonb with no escapes to parse.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "idem/http.hpp"

namespace idem::http {

/// The method, target and body, with the body as bytes.
[[nodiscard]] std::string fingerprint_of_bytes(const request &received);

/// The same with the body as a JSON value, which the server may yet refuse. Empty if it cannot be
/// one.
[[nodiscard]] std::optional<std::string> fingerprint_of_json(const request &received);

/// Without its cookies.
[[nodiscard]] idem::response to_stored(const response &sent);
[[nodiscard]] response from_stored(reply stored);

}  // namespace idem::http
