// idem_outbox_fetch.
#include "base/durability.hpp"
#include "base/errors.hpp"
#include "base/function.hpp"
#include "base/privileges.hpp"
#include "outbox/batch.hpp"
#include "outbox/new_event.hpp"
#include "outbox/topics.hpp"
#include "store/events/lease_table.hpp"

extern "C" {
#include "access/detoast.h"
}

namespace idem::outbox {
namespace {

struct Source {
  std::optional<TimestampTz> (*take)(std::string_view, Batch *);
  std::string_view topic;
  TimestampTz waiting_since;
};

// The source that has waited longest goes first, so that none starves.
void fill_batch(Batch &batch, const TopicFilter &filter) {
  const Array<std::string_view> topics = filter.topics();
  Array<Source> sources;
  for (const auto take : {take_due, take_queued}) {
    for (const std::string_view &topic : topics) {
      const bool has_no_rival = take == take_queued && &topic == &topics.back() && sources.empty();
      if (const auto since = has_no_rival ? std::optional{DT_NOBEGIN} : take(topic, nullptr)) {
        sources.add({take, topic, *since});
      }
    }
  }
  std::sort(sources.begin(), sources.end(),
            [](const Source &a, const Source &b) { return a.waiting_since < b.waiting_since; });
  for (const Source &source : sources) {
    if (!batch.is_full) {
      source.take(source.topic, &batch);
    }
  }
  if (sources.size() > 1) {
    std::sort(batch.deliveries.begin(), batch.deliveries.end(),
              [](const Delivery &a, const Delivery &b) { return a.event.seq < b.event.seq; });
  }
}

size_t positive_argument(int64 number, const char *name) {
  if (number < 1) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid %s %lld", name, static_cast<long long>(number)),
            errhint("Pass a number above zero."));
  }
  return static_cast<size_t>(number);
}

// The result may be read after the event has been removed.
Value in_line(Value value) {
  if (value.isnull || !VARATT_IS_EXTERNAL(DatumGetPointer(value.value))) {
    return value;
  }
  return value_of(PointerGetDatum(
      detoast_external_attr(reinterpret_cast<varlena *>(DatumGetPointer(value.value)))));
}

void return_deliveries(FunctionCallInfo fcinfo, const Batch &batch) {
  TransactionId durable = InvalidTransactionId;
  for (const auto &[event, attempt, receipt, written_by] : batch.deliveries) {
    // The caller may pass the event on before it commits.
    if (written_by != durable) {
      await_durable(durable = written_by);
    }
    add_row(fcinfo,
            {id_text(event.id), in_line(event.topic), in_line(event.key),
             in_line(event.payload.text), in_line(event.payload.bytes), in_line(event.headers),
             value_of(Int32GetDatum(attempt)), value_of(Int64GetDatum(receipt))});
  }
}

}  // namespace

bool Batch::make_room(const store::Event &event) {
  size_t total = bytes;
  for (const Value value : {event.key, event.payload.text, event.payload.bytes, event.headers}) {
    total += value.isnull ? 0 : toast_raw_datum_size(value.value) - VARHDRSZ;
  }
  is_full = total > max_bytes && !deliveries.empty();
  bytes = is_full ? bytes : total;
  return !is_full;
}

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
    Batch batch{max_events, max_bytes, lease};
    fill_batch(batch, filter);
    return_deliveries(fcinfo, batch);
    is_done = !batch.deliveries.empty() || !wait.pause();
  }
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
  return 0;
}

}  // namespace idem::outbox
