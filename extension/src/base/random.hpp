#pragma once

#include "base/server.hpp"

namespace idem {

// Up to 1,024 bytes that cannot be guessed.
void fill_randomly(void *target, size_t size);

}  // namespace idem
