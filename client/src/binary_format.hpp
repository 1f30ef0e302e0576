// The server's binary formats. Those of text and bytea are the bytes alone.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "idem/types.hpp"

namespace idem::detail {

/// A value in binary format, or NULL.
using binary_value = std::optional<std::string_view>;

/// Takes a big-endian integer off the front of `bytes`.
template <class Integer>
Integer take_integer(std::string_view &bytes) {
  std::uint64_t total = 0;
  for (const char byte : bytes.substr(0, sizeof(Integer))) {
    total = total << 8 | static_cast<unsigned char>(byte);
  }
  bytes = bytes.substr(sizeof(Integer));
  return static_cast<Integer>(total);
}

/// The first fields of a composite value: their count, then for each its type, size and bytes.
template <std::size_t Count>
std::array<binary_value, Count> decode_record(std::string_view bytes) {
  take_integer<std::int32_t>(bytes);
  std::array<binary_value, Count> fields;
  for (binary_value &field : fields) {
    take_integer<std::uint32_t>(bytes);
    if (const auto size = take_integer<std::int32_t>(bytes); size >= 0) {
      field = bytes.substr(0, size);
      bytes = bytes.substr(size);
    }
  }
  return fields;
}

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

inline duration decode_interval(std::string_view bytes) {
  const duration time{take_integer<std::int64_t>(bytes)};
  const std::chrono::days days{take_integer<std::int32_t>(bytes)};
  const std::chrono::days months_as_days =
      std::chrono::days{30} * take_integer<std::int32_t>(bytes);
  return time + days + months_as_days;
}

}  // namespace idem::detail
