// idem_outbox_fetch.
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/agenda.hpp"
#include "outbox/new_event.hpp"
#include "store/events/lease_table.hpp"

namespace idem::outbox {
namespace {

size_t positive_argument(int64 number, const char *name) {
  if (number < 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid %s %lld", name, static_cast<long long>(number)),
            errhint("Pass a number above zero."));
  }
  return static_cast<size_t>(number);
}

}  // namespace

IDEM_FUNCTION(idem_outbox_fetch) {
  require(Level::relay);
  const Arguments arguments{fcinfo};
  const TopicFilter filter =
      arguments.is_null(0) ? TopicFilter::everything() : TopicFilter::of_array(PG_GETARG_DATUM(0));
  const size_t max_events = std::min<size_t>(
      positive_argument(DatumGetInt32(arguments.required(1, "max_events")), "max_events"),
      store::kMaxLeasedEvents);
  const Duration lease = arguments.duration(2, "lease");
  Wait wait{kEventChannel, arguments.timeout(3, "wait")};
  const size_t max_bytes =
      positive_argument(DatumGetInt64(arguments.required(4, "max_bytes")), "max_bytes");
  require_writable("fetch events");

  begin_rows(fcinfo);
  MemoryContext scratch =
      AllocSetContextCreate(CurrentMemoryContext, "idem fetch", ALLOCSET_DEFAULT_SIZES);
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  for (bool is_done = false; !is_done; MemoryContextReset(scratch)) {
    Batch batch{fcinfo, max_events, max_bytes, lease};
    fill_batch(batch, filter);
    batch.finish();
    is_done = !batch.is_empty() || !wait.pause();
  }
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  return 0;
}

}  // namespace idem::outbox
