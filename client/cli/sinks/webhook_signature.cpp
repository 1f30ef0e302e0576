#include "sinks/webhook_signature.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>

#include "errors.hpp"
#include "text.hpp"

namespace idem::cli {
namespace {

const unsigned char *as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char *>(text.data());
}

std::vector<unsigned char> decode_secret(std::string_view secret) {
  constexpr std::string_view prefix = "whsec_";
  constexpr int shortest_key = 24;  // as the specification demands
  if (secret.starts_with(prefix)) {
    secret.remove_prefix(prefix.size());
  }
  std::vector<unsigned char> key(secret.size());
  // The decoder counts each padding character as a byte of zero.
  const auto size = EVP_DecodeBlock(key.data(), as_bytes(secret), static_cast<int>(secret.size())) -
                    std::count(secret.begin(), secret.end(), '=');
  if (size < shortest_key) {
    throw usage_error{
        "must be whsec_ and the base64 of 24 bytes or more; make one with: "
        "echo whsec_$(openssl rand -base64 32)"};
  }
  key.resize(size);
  return key;
}

/// Of the parts as one message, which is never put together: the body may be large.
std::array<unsigned char, 32> hmac_sha256(const std::vector<unsigned char> &key,
                                          std::initializer_list<std::string_view> parts) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> secret{
      EVP_PKEY_new_raw_private_key(EVP_PKEY_HMAC, nullptr, key.data(), key.size()), EVP_PKEY_free};
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context{EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free};
  const auto add = [&](std::string_view part) {
    return EVP_DigestSignUpdate(context.get(), part.data(), part.size()) == 1;
  };
  std::array<unsigned char, 32> digest{};
  std::size_t size = digest.size();
  if (!secret || !context ||
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, secret.get()) != 1 ||
      !std::all_of(parts.begin(), parts.end(), add) ||
      EVP_DigestSignFinal(context.get(), digest.data(), &size) != 1) {
    throw std::runtime_error{"OpenSSL could not compute HMAC-SHA256"};
  }
  return digest;
}

}  // namespace

webhook_signer::webhook_signer(const std::vector<std::string> &secrets) {
  for (const auto &secret : secrets) {
    keys_.push_back(decode_secret(secret));
  }
}

std::string webhook_signer::sign(std::string_view id, std::string_view timestamp,
                                 std::string_view body) const {
  std::vector<std::string> signatures;
  for (const auto &key : keys_) {
    const auto digest = hmac_sha256(key, {id, ".", timestamp, ".", body});
    std::array<unsigned char, 45> base64{};
    const int size = EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
    signatures.push_back("v1," + std::string{base64.begin(), base64.begin() + size});
  }
  return join(signatures, " ");
}

}  // namespace idem::cli
