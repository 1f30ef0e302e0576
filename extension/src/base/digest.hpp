// The first 128 bits of SHA-256. Digests are stored, so their input is a format: it is the same on
// every byte order, server version and database encoding. sql/digests.sql pins it.
#pragma once

#include "base/server.hpp"

namespace idem {

// Laid out as a uuid, the type it is stored as.
struct Digest {
  std::array<uint8, 16> bytes;

  bool operator==(const Digest &) const = default;
  bool operator<(const Digest &other) const { return bytes < other.bytes; }

  // Points into this object.
  [[nodiscard]] Datum datum() const { return PointerGetDatum(bytes.data()); }
  static Digest from_datum(Datum uuid) {
    return *reinterpret_cast<const Digest *>(DatumGetPointer(uuid));
  }
};

class Hasher {
 public:
  Hasher() = default;
  Hasher(const Hasher &) = delete;
  Hasher &operator=(const Hasher &) = delete;

  Hasher &add_byte(char byte);
  // Four bytes, big-endian.
  Hasher &add_count(uint32 count);
  Hasher &add_digest(const Digest &digest);
  // The count of bytes, then the bytes.
  Hasher &add_bytes(std::string_view bytes);
  // As add_bytes, of the text's UTF-8 form.
  Hasher &add_text(std::string_view text);

  Digest finish();

 private:
  void append(const void *bytes, size_t size);
  void free_buffer();

  // Most inputs fit here, and need no allocation.
  std::array<char, 256> first_buffer_;
  std::span<char> buffer_ = first_buffer_;
  size_t size_ = 0;
};

// Text of the database's encoding as UTF-8; a SQL_ASCII database's bytes stay as they are.
std::string_view to_utf8(std::string_view text);

// Equal for two jsonb values exactly when jsonb's = holds.
Digest json_digest(Datum json);

}  // namespace idem
