// The server's binary formats of jsonb and interval. Those of text and bytea are the bytes alone.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "idem/types.hpp"

namespace idem::detail {

/// A version byte, then the text.
inline std::optional<std::string> encode_jsonb(const std::optional<std::string> &json) {
  return json ? std::optional{'\1' + *json} : std::nullopt;
}

inline std::string_view decode_jsonb(std::string_view value) {
  return value.substr(1);
}

/// Microseconds in eight bytes, then days and months in four each, all big-endian.
class encoded_interval {
 public:
  explicit encoded_interval(duration length) {
    auto rest = static_cast<std::uint64_t>(length.count());
    for (int position = 7; position >= 0; --position, rest >>= 8) {
      bytes_[position] = static_cast<char>(rest);
    }
  }

  [[nodiscard]] std::string_view view() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::array<char, 16> bytes_{};
};

inline duration decode_interval(std::string_view value) {
  const auto number = [value](std::size_t start, std::size_t size) {
    std::uint64_t total = 0;
    for (const char byte : value.substr(start, size)) {
      total = total << 8 | static_cast<unsigned char>(byte);
    }
    return total;
  };
  const std::chrono::days days{static_cast<std::int32_t>(number(8, 4)) +
                               std::int64_t{30} * static_cast<std::int32_t>(number(12, 4))};
  return duration{static_cast<std::int64_t>(number(0, 8))} + days;
}

}  // namespace idem::detail
