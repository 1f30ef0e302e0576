#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace idem::cli {

/// Signs messages as Standard Webhooks (standardwebhooks.com) describes, with its scheme v1.
class webhook_signer {
 public:
  /// Each secret is `whsec_` and base64. Throws usage_error.
  explicit webhook_signer(const std::vector<std::string> &secrets);

  /// The value of `webhook-signature`: one signature for each secret, so empty without any.
  [[nodiscard]] std::string sign(std::string_view id, std::string_view timestamp,
                                 std::string_view body) const;

 private:
  std::vector<std::vector<unsigned char>> keys_;
};

}  // namespace idem::cli
