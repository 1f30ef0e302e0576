// Time is the server's wall clock, and durations are microseconds, so a day is always 24 hours.
#pragma once

#include "base/server.hpp"

namespace idem {

using Duration = int64;

inline constexpr Duration kMillisecond = 1000;
inline constexpr Duration kSecond = USECS_PER_SEC;
inline constexpr Duration kDay = USECS_PER_DAY;
// The shortest interval that compares equal to '1000 years'.
inline constexpr Duration kForever = 360'000 * kDay;

inline TimestampTz now() {
  return GetCurrentTimestamp();
}

constexpr TimestampTz after(TimestampTz start, Duration duration) {
  return duration >= kForever || start == DT_NOEND ? DT_NOEND : start + duration;
}

// Never negative.
constexpr Duration between(TimestampTz start, TimestampTz end) {
  return end == DT_NOEND ? kForever : std::max<Duration>(end - start, 0);
}

// As extract(epoch) counts, clamped to kForever either way.
Duration duration_of(Datum interval);

Datum interval_of(Duration duration);

}  // namespace idem
