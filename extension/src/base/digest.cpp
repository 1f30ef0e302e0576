#include "base/digest.hpp"

extern "C" {
#include "common/cryptohash.h"
#include "common/sha2.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"
}

#ifdef USE_OPENSSL
#include <openssl/evp.h>
#endif

namespace idem {
namespace {

#if defined(USE_OPENSSL) && OPENSSL_VERSION_NUMBER >= 0x30000000L
// The server's wrapper has OpenSSL 3 look the algorithm up each time, which costs more than a hash.
bool sha256(std::span<const char> input, uint8 *hash) {
  static const EVP_MD *algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  static EVP_MD_CTX *context = EVP_MD_CTX_new();
  return algorithm != nullptr && context != nullptr &&
         EVP_DigestInit_ex(context, algorithm, nullptr) == 1 &&
         EVP_DigestUpdate(context, input.data(), input.size()) == 1 &&
         EVP_DigestFinal_ex(context, hash, nullptr) == 1;
}
#else
bool sha256(std::span<const char> input, uint8 *hash) {
  pg_cryptohash_ctx *context = pg_cryptohash_create(PG_SHA256);
  const bool done = pg_cryptohash_init(context) == 0 &&
                    pg_cryptohash_update(context, reinterpret_cast<const uint8 *>(input.data()),
                                         input.size()) == 0 &&
                    pg_cryptohash_final(context, hash, PG_SHA256_DIGEST_LENGTH) == 0;
  pg_cryptohash_free(context);
  return done;
}
#endif

}  // namespace

void Hasher::free_buffer() {
  if (buffer_.data() != first_buffer_.data()) {
    pfree(buffer_.data());
  }
}

void Hasher::append(const void *bytes, size_t size) {
  if (size_ + size > buffer_.size()) {
    const size_t capacity = std::max(size_ + size, 2 * buffer_.size());
    auto *larger = static_cast<char *>(MemoryContextAllocHuge(CurrentMemoryContext, capacity));
    memcpy(larger, buffer_.data(), size_);
    free_buffer();
    buffer_ = {larger, capacity};
  }
  std::copy_n(static_cast<const char *>(bytes), size, buffer_.data() + size_);
  size_ += size;
}

Hasher &Hasher::add_byte(char byte) {
  append(&byte, 1);
  return *this;
}

Hasher &Hasher::add_count(uint32 count) {
  const uint32 big_endian = pg_hton32(count);
  append(&big_endian, sizeof big_endian);
  return *this;
}

Hasher &Hasher::add_digest(const Digest &digest) {
  append(digest.bytes.data(), digest.bytes.size());
  return *this;
}

Hasher &Hasher::add_bytes(std::string_view bytes) {
  add_count(bytes.size());
  append(bytes.data(), bytes.size());
  return *this;
}

Hasher &Hasher::add_text(std::string_view text) {
  return add_bytes(to_utf8(text));
}

Digest Hasher::finish() {
  std::array<uint8, PG_SHA256_DIGEST_LENGTH> hash{};
  if (!sha256(buffer_.first(size_), hash.data())) {
    elog(ERROR, "could not compute SHA-256");
  }
  free_buffer();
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
