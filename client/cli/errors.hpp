#pragma once

#include <stdexcept>

namespace idem::cli {

enum exit_code : int {
  exit_ok = 0,
  exit_attention = 1,  // the command ran, and what it found or did needs a person
  exit_usage = 2,
  exit_database = 3,
};

/// A wrong argument or setting. The message says where, and never repeats a secret.
struct usage_error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace idem::cli
