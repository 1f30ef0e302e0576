#include "sinks/webhook_signature.hpp"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>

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
    const auto content = std::string{id}.append(".").append(timestamp).append(".").append(body);
    std::array<unsigned char, 32> digest{};
    if (HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), as_bytes(content),
             content.size(), digest.data(), nullptr) == nullptr) {
      throw std::runtime_error{"OpenSSL could not compute HMAC-SHA256"};
    }
    std::array<unsigned char, 45> base64{};
    const int size = EVP_EncodeBlock(base64.data(), digest.data(), digest.size());
    signatures.push_back("v1," + std::string{base64.begin(), base64.begin() + size});
  }
  return join(signatures, " ");
}

}  // namespace idem::cli
