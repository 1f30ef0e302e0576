#include "base/containers.hpp"

extern "C" {
#include "common/hashfn.h"
#include "port/pg_bitutils.h"
}

namespace idem {

struct PlaceEntry {
  uint64 number;
  uint32 place;
  char status;
};

#define SH_PREFIX places
#define SH_ELEMENT_TYPE PlaceEntry
#define SH_KEY_TYPE uint64
#define SH_KEY number
#define SH_HASH_KEY(table, key) murmurhash32(static_cast<uint32>((key) ^ ((key) >> 32)))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

void Places::set(uint64 number, size_t place) {
  if (table_ == nullptr) {
    table_ = places_create(context_, 8, nullptr);
  }
  bool found = false;
  places_insert(table_, number, &found)->place = place;
}

void Places::erase(uint64 number) {
  if (table_ != nullptr) {
    places_delete(table_, number);
  }
}

std::optional<size_t> Places::find(uint64 number) const {
  const PlaceEntry *entry = table_ == nullptr ? nullptr : places_lookup(table_, number);
  return entry == nullptr ? std::nullopt : std::optional<size_t>{entry->place};
}

}  // namespace idem
