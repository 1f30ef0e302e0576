#include "http_storage.hpp"

#include <utility>

#include "http_fields.hpp"

namespace idem::http {
namespace {

void append_hex(std::string &text, char byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  text += digits[static_cast<unsigned char>(byte) / 16];
  text += digits[static_cast<unsigned char>(byte) % 16];
}

std::string encoded_string(std::string_view bytes) {
  std::string json = "\"";
  for (const char byte : bytes) {
    if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\' || byte == '%') {
      json += '%';
      append_hex(json, byte);
    } else {
      json += byte;
    }
  }
  return json + '"';
}

/// Decodes the first string in `json`, and moves past it.
std::string take_string(std::string_view &json) {
  std::string bytes;
  std::size_t at = json.find('"') + 1;
  for (; json.at(at) != '"'; ++at) {
    if (json[at] == '%') {
      bytes += static_cast<char>(std::stoi(std::string{json.substr(at + 1, 2)}, nullptr, 16));
      at += 2;
    } else {
      bytes += json[at];
    }
  }
  json.remove_prefix(at + 1);
  return bytes;
}

/// Whether the text, as a member's value, cannot reach out of it to add or replace other members.
/// If so, the whole is valid JSON only if the text is.
bool stays_inside_member(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (in_string) {
      at += next == '\\' ? 1 : 0;
      in_string = next != '"';
    } else if (next == '"') {
      in_string = true;
    } else if (next == '[' || next == '{') {
      ++depth;
    } else if (depth == 0 && (next == ']' || next == '}' || next == ',')) {
      return false;
    } else if (next == ']' || next == '}') {
      --depth;
    }
  }
  return depth == 0 && !in_string;
}

std::string fingerprint_head(const request &received) {
  return R"({"method":)" + encoded_string(received.method) + R"(,"target":)" +
         encoded_string(received.target);
}

}  // namespace

std::string fingerprint_of_bytes(const request &received) {
  std::string json = fingerprint_head(received) + R"(,"bytes":")";
  json.reserve(json.size() + 2 * received.body.size() + 2);
  for (const char byte : received.body) {
    append_hex(json, byte);
  }
  json += "\"}";
  return json;
}

std::optional<std::string> fingerprint_of_json(const request &received) {
  if (received.body.empty() || !stays_inside_member(received.body)) {
    return std::nullopt;
  }
  return fingerprint_head(received).append(R"(,"json":)").append(received.body).append("}");
}

idem::response to_stored(const response &sent) {
  std::string headers;
  for (const auto &[name, value] : sent.headers) {
    if (!is_named(name, "set-cookie") && !is_named(name, "set-cookie2")) {
      headers +=
          (headers.empty() ? "[" : ",[") + encoded_string(name) + ',' + encoded_string(value) + ']';
    }
  }
  return {sent.body,
          R"({"status":)" + std::to_string(sent.status) + R"(,"headers":[)" + headers + "]}"};
}

response from_stored(reply stored) {
  // jsonb puts shorter keys first.
  constexpr std::string_view status = R"({"status": )";
  constexpr std::string_view headers = R"("headers": )";
  const std::string meta = std::move(stored.meta).value_or("");
  const std::size_t headers_at = meta.find(headers);
  if (!meta.starts_with(status) || headers_at == std::string::npos) {
    throw error{"the stored response is not one of idem::http"};
  }
  response replay{.status = std::stoi(meta.substr(status.size())),
                  .body = std::move(stored.body),
                  .replayed = true};
  std::string_view rest = std::string_view{meta}.substr(headers_at + headers.size());
  while (rest.find('"') != std::string_view::npos) {
    std::string name = take_string(rest);
    replay.headers.emplace_back(std::move(name), take_string(rest));
  }
  return replay;
}

}  // namespace idem::http
