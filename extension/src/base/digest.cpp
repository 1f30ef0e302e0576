#include "base/digest.hpp"

extern "C" {
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
}

namespace idem {
namespace {

void check_hash(int status, pg_cryptohash_ctx *context) {
  if (status < 0) {
    elog(ERROR, "could not compute SHA-256: %s", pg_cryptohash_error(context));
  }
}

}  // namespace

Hasher::Hasher() : context_{pg_cryptohash_create(PG_SHA256)} {
  check_hash(pg_cryptohash_init(context_), context_);
}

void Hasher::update(std::string_view bytes) {
  check_hash(
      pg_cryptohash_update(context_, reinterpret_cast<const uint8 *>(bytes.data()), bytes.size()),
      context_);
}

void Hasher::append(std::string_view bytes) {
  if (buffered_ + bytes.size() > buffer_.size()) {
    update({buffer_.data(), buffered_});
    buffered_ = 0;
  }
  if (bytes.size() > buffer_.size()) {
    update(bytes);
  } else {
    buffered_ += bytes.copy(buffer_.data() + buffered_, bytes.size());
  }
}

Hasher &Hasher::add_byte(char byte) {
  append({&byte, 1});
  return *this;
}

Hasher &Hasher::add_count(uint32 count) {
  const uint32 big_endian = pg_hton32(count);
  append({reinterpret_cast<const char *>(&big_endian), sizeof big_endian});
  return *this;
}

Hasher &Hasher::add_digest(const Digest &digest) {
  append({reinterpret_cast<const char *>(digest.bytes.data()), digest.bytes.size()});
  return *this;
}

Hasher &Hasher::add_bytes(std::string_view bytes) {
  add_count(bytes.size());
  append(bytes);
  return *this;
}

Hasher &Hasher::add_text(std::string_view text) {
  return add_bytes(to_utf8(text));
}

Digest Hasher::finish() {
  update({buffer_.data(), buffered_});
  std::array<uint8, PG_SHA256_DIGEST_LENGTH> hash{};
  check_hash(pg_cryptohash_final(context_, hash.data(), hash.size()), context_);
  pg_cryptohash_free(context_);
  Digest digest{};
  std::copy_n(hash.begin(), digest.bytes.size(), digest.bytes.begin());
  return digest;
}

std::string_view to_utf8(std::string_view text) {
  const int encoding = GetDatabaseEncoding();
  if (encoding == PG_UTF8 || encoding == PG_SQL_ASCII) {
    return text;
  }
  const char *converted = pg_server_to_any(text.data(), static_cast<int>(text.size()), PG_UTF8);
  return converted == text.data() ? text : std::string_view{converted};
}

}  // namespace idem
