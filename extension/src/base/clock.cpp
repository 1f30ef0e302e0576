#include "base/clock.hpp"

namespace idem {

Duration duration_of(Datum interval) {
  const Interval *parts = DatumGetIntervalP(interval);
  constexpr Duration kYear = 365 * kDay + kDay / 4;
  const __int128 total = static_cast<__int128>(parts->month / MONTHS_PER_YEAR) * kYear +
                         static_cast<__int128>(parts->month % MONTHS_PER_YEAR) * 30 * kDay +
                         static_cast<__int128>(parts->day) * kDay + parts->time;
  return static_cast<Duration>(std::clamp<__int128>(total, -kForever, kForever));
}

Datum interval_of(Duration duration) {
  auto *interval = static_cast<Interval *>(palloc0(sizeof(Interval)));
  interval->time = duration;
  return IntervalPGetDatum(interval);
}

}  // namespace idem
