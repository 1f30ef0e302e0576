// A jsonb value is hashed as a tag byte and its content: a container's count and members, a
// string's UTF-8 bytes, a number's binary wire form without its display scale.
#include "base/datum.hpp"
#include "base/digest.hpp"

extern "C" {
#include "utils/jsonb.h"
}

namespace idem {
namespace {

struct Member {
  std::string_view key;
  JsonbValue value;
};

void add_value(Hasher &hasher, const JsonbValue &value);

std::string_view string_of(const JsonbValue &value) {
  return {value.val.string.val, static_cast<size_t>(value.val.string.len)};
}

// The wire form is four 16-bit fields (digit count, weight, sign, display scale), then base-10000
// digits without leading or trailing zeros. Only the scale tells 2 from 2.0.
void add_number(Hasher &hasher, Numeric number) {
  constexpr size_t kScaleOffset = 6;
  bytea *wire = DatumGetByteaP(DirectFunctionCall1(numeric_send, NumericGetDatum(number)));
  std::fill_n(VARDATA(wire) + kScaleOffset, sizeof(int16), 0);
  hasher.add_byte('n').add_bytes(bytes_of(PointerGetDatum(wire)));
  pfree(wire);
}

void add_object(Hasher &hasher, JsonbIterator *iterator, size_t count) {
  const std::span members{static_cast<Member *>(palloc(count * sizeof(Member))), count};
  for (Member &member : members) {
    JsonbValue key;
    JsonbIteratorNext(&iterator, &key, true);
    member.key = to_utf8(string_of(key));
    JsonbIteratorNext(&iterator, &member.value, true);
  }
  // jsonb orders keys by length and then bytes, but in the database's encoding.
  const auto key_order = [](const Member &a, const Member &b) {
    return a.key.size() != b.key.size() ? a.key.size() < b.key.size() : a.key < b.key;
  };
  if (!std::is_sorted(members.begin(), members.end(), key_order)) {
    std::sort(members.begin(), members.end(), key_order);
  }
  hasher.add_byte('{').add_count(count);
  for (const Member &member : members) {
    add_value(hasher.add_bytes(member.key), member.value);
  }
  pfree(members.data());
}

void add_container(Hasher &hasher, JsonbContainer *container) {
  check_stack_depth();
  const uint32 count = JsonContainerSize(container);
  JsonbIterator *iterator = JsonbIteratorInit(container);
  JsonbValue value;
  JsonbIteratorNext(&iterator, &value, true);
  if (JsonContainerIsObject(container)) {
    add_object(hasher, iterator, count);
  } else {
    // A scalar document is stored as an array of one.
    if (!JsonContainerIsScalar(container)) {
      hasher.add_byte('[').add_count(count);
    }
    for (uint32 i = 0; i < count; ++i) {
      JsonbIteratorNext(&iterator, &value, true);
      add_value(hasher, value);
    }
  }
  pfree(iterator);
}

void add_value(Hasher &hasher, const JsonbValue &value) {
  CHECK_FOR_INTERRUPTS();
  switch (value.type) {
    case jbvNull:
      hasher.add_byte('0');
      break;
    case jbvBool:
      hasher.add_byte(value.val.boolean ? 't' : 'f');
      break;
    case jbvNumeric:
      add_number(hasher, value.val.numeric);
      break;
    case jbvString:
      hasher.add_byte('s').add_text(string_of(value));
      break;
    case jbvBinary:
      add_container(hasher, value.val.binary.data);
      break;
    default:
      elog(ERROR, "unexpected jsonb value type %d", value.type);
  }
}

}  // namespace

Digest json_digest(Datum json) {
  Hasher hasher;
  add_container(hasher, &DatumGetJsonbP(json)->root);
  return hasher.finish();
}

}  // namespace idem
