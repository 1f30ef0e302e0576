#include "outbox/event_id.hpp"

#include "base/random.hpp"
#include "store/events/lease_table.hpp"

extern "C" {
#include "port/pg_bswap.h"
}

namespace idem::outbox {
namespace {

constexpr int64 kEpochMilliseconds =
    int64{POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE} * SECS_PER_DAY * 1000;
constexpr size_t kTimeBytes = 6;
constexpr uint8 kPlainVersion = 0x70;
constexpr uint8 kCheckableVersion = 0x80;
constexpr std::string_view kIdShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";

}  // namespace

Digest new_event_id(TimestampTz time, Checkable checkable) {
  Digest id{};
  const uint64 stamp =
      pg_hton64(static_cast<uint64>(time / kMillisecond + kEpochMilliseconds) << 16);
  memcpy(id.bytes.data(), &stamp, kTimeBytes);
  fill_randomly(id.bytes.data() + kTimeBytes, id.bytes.size() - kTimeBytes);
  id.bytes[6] =
      (id.bytes[6] & 0x0f) | (checkable == Checkable::yes ? kCheckableVersion : kPlainVersion);
  id.bytes[8] = (id.bytes[8] & 0x3f) | 0x80;
  return id;
}

bool is_checkable(const Digest &id) {
  return (id.bytes[6] & 0xf0) == kCheckableVersion;
}

TimestampTz time_of(const Digest &id) {
  uint64 stamp = 0;
  memcpy(&stamp, id.bytes.data(), kTimeBytes);
  return (static_cast<int64>(pg_ntoh64(stamp) >> 16) - kEpochMilliseconds) * kMillisecond;
}

// uuid_out takes several times as long.
Value id_text(const Digest &id) {
  std::array<char, kIdShape.size()> text{};
  const auto *source = reinterpret_cast<const char *>(id.bytes.data());
  char *target = text.data();
  for (const size_t group : {4, 2, 2, 2, 6}) {
    if (target != text.data()) {
      *target++ = '-';
    }
    target += hex_encode(source, group, target);
    source += group;
  }
  return text_value({text.data(), text.size()});
}

const char *id_string(const Digest &id) {
  return c_string(bytes_of(id_text(id).value));
}

Digest id_argument(const Arguments &arguments, int position) {
  const std::string_view text = arguments.identifier(position, "id");
  const auto fits = [](char c, char shape) {
    return shape == '-' ? c == '-' : isxdigit(static_cast<unsigned char>(c)) != 0;
  };
  if (!std::equal(text.begin(), text.end(), kIdShape.begin(), kIdShape.end(), fits)) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid event id \"%s\"", c_string(text)),
            errhint("Pass the UUID that idem_emit or idem_event_prepare returned."));
  }
  return Digest::from_datum(DirectFunctionCall1(uuid_in, CStringGetDatum(c_string(text))));
}

int64 new_receipt_base() {
  int64 number = 0;
  fill_randomly(&number, sizeof number);
  return number & PG_INT64_MAX & ~(store::kMaxLeasedEvents - 1);
}

}  // namespace idem::outbox
