#include "outbox/batch.hpp"

#include "base/durability.hpp"
#include "base/function.hpp"
#include "outbox/event_id.hpp"

extern "C" {
#include "access/detoast.h"
}

namespace idem::outbox {
namespace {

// The result may be read after the event has been removed.
Value in_line(Value value) {
  if (value.isnull || !VARATT_IS_EXTERNAL(DatumGetPointer(value.value))) {
    return value;
  }
  return value_of(PointerGetDatum(
      detoast_external_attr(reinterpret_cast<varlena *>(DatumGetPointer(value.value)))));
}

}  // namespace

bool Batch::make_room(const store::Event &event) {
  size_t total = bytes_;
  for (const Value value : {event.key, event.payload.text, event.payload.bytes, event.headers}) {
    total += value.isnull ? 0 : toast_raw_datum_size(value.value) - VARHDRSZ;
  }
  if (total > max_bytes_ && !is_empty()) {
    events_left_ = 0;
    return false;
  }
  bytes_ = total;
  return true;
}

void Batch::add(const Delivery &delivery) {
  const auto &[event, attempt, receipt, written_by] = delivery;
  const std::array row{id_text(event.id),
                       in_line(event.topic),
                       in_line(event.key),
                       in_line(event.payload.text),
                       in_line(event.payload.bytes),
                       in_line(event.headers),
                       value_of(Int32GetDatum(attempt)),
                       value_of(Int64GetDatum(receipt))};
  if (is_sorting_) {
    held_rows_.add({event.seq, form_row(fcinfo_, row)});
  } else {
    add_row(fcinfo_, row);
  }
  pfree(DatumGetPointer(row.front().value));
  if (writers_.empty() || writers_.back() != written_by) {
    writers_.add(written_by);
  }
  --events_left_;
}

void Batch::finish() {
  std::sort(held_rows_.begin(), held_rows_.end(),
            [](const HeldRow &a, const HeldRow &b) { return a.seq < b.seq; });
  for (const HeldRow &row : held_rows_) {
    add_row(fcinfo_, row.tuple);
  }
  std::for_each(writers_.begin(), writers_.end(), await_durable);
}

}  // namespace idem::outbox
