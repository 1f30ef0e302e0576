// Seeded choices.
#pragma once

#include <cstdint>
#include <random>

namespace idem::test::torture {

class dice {
 public:
  /// Each `player` of one seed gets other throws.
  dice(std::int64_t seed, std::int64_t player) {
    std::seed_seq mixed{seed, player};
    engine.seed(mixed);
  }

  std::int64_t below(std::int64_t limit) {
    return static_cast<std::int64_t>(engine() >> 1) % limit;
  }
  bool one_in(std::int64_t count) { return below(count) == 0; }

  std::mt19937_64 engine;
};

}  // namespace idem::test::torture
