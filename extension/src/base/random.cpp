#include "base/random.hpp"

namespace idem {

// A call of the generator costs more than the rest of an emit or a token.
void fill_randomly(void *target, size_t size) {
  static std::array<uint8, 1024> pool;
  static size_t left = 0;
  if (left < size) {
    if (!pg_strong_random(pool.data(), pool.size())) {
      elog(ERROR, "could not generate random values");
    }
    left = pool.size();
  }
  left -= size;
  memcpy(target, pool.data() + left, size);
}

}  // namespace idem
