#include "store/events/pass.hpp"

namespace idem::store {
namespace {

// Passing this many entries costs about as much as another descent of the index.
constexpr uint64 kEntriesPerDescent = 16;

void merge_spans(Array<Span> &spans) {
  std::sort(spans.begin(), spans.end(), [](Span a, Span b) { return a.first < b.first; });
  size_t merged = 0;
  for (const Span span : spans) {
    if (merged > 0 && span.first <= spans[merged - 1].last) {
      spans[merged - 1].last = std::max(spans[merged - 1].last, span.last);
    } else {
      spans[merged++] = span;
    }
  }
  spans.truncate(merged);
}

}  // namespace

Pass::Pass(const Table &table, size_t index, std::string_view topic, std::optional<int64> until,
           Pending pending)
    : cursor_{&borrow_cursor(table, topic)},
      topic_{text_value(topic)},
      scan_{table, index},
      pending_{pending} {
  if (until) {
    until_ = *until;
  } else {
    const int64 unread = std::max(cursor_->open.back().first, PG_INT64_MIN + 1);
    until_ = last_position(table, index, topic_, unread).value_or(unread - 1);
  }
  cursor_->catch_up(table, until_);
}

void Pass::plan() {
  for (const Span span : cursor_->open) {
    spans_.add(span);
  }
  for (Shelf &shelf : cursor_->shelves) {
    if (shelf.key == nullptr) {
      shelf.is_awake = !is_pending(static_cast<TransactionId>(shelf.id));
    }
    if (shelf.is_awake) {
      spans_.add(shelf.span);
    }
  }
  merge_spans(spans_);
  is_planned_ = true;
}

bool Pass::enter_next_span() {
  if (!is_planned_) {
    plan();
  }
  if (spans_entered_ == spans_.size() || spans_[spans_entered_].first > until_) {
    position_ = until_ + 1;
    return false;
  }
  const Span span = spans_[spans_entered_++];
  scan_.seek(
      {text_is(1, topic_), at_least(2, span.first), at_most(2, std::min(span.last, until_))});
  kept_at_entry_.reset();
  return true;
}

void Pass::keep_current() {
  if (!keeps_current_) {
    return;
  }
  if (kept_at_entry_ && scan_.entries_passed() - *kept_at_entry_ <= kEntriesPerDescent) {
    kept_.back().last = position_;
  } else {
    kept_.add({position_, position_});
  }
  kept_at_entry_ = scan_.entries_passed();
  keeps_current_ = false;
}

const Sighted *Pass::next() {
  keep_current();
  while (is_in_span_ || enter_next_span()) {
    const Sighted *row = scan_.next();
    is_in_span_ = row != nullptr;
    if (row == nullptr) {
      continue;
    }
    position_ = DatumGetInt64(scan_.entry_value(2));
    if (pending_ == Pending::shown || !TransactionIdIsValid(row->pending_writer)) {
      keeps_current_ = true;
      return row;
    }
    cursor_->shelve(row->pending_writer, position_, std::nullopt);
  }
  return nullptr;
}

void Pass::finish() {
  keep_current();
  scan_.end();
  for (const Span span : cursor_->open) {
    if (span.last >= position_) {
      kept_.add({std::max(span.first, position_), span.last});
    }
  }
  merge_spans(kept_);
  cursor_->open.truncate(0);
  for (const Span span : kept_) {
    cursor_->open.add(span);
  }
  for (size_t place = cursor_->shelves.size(); place-- > 0;) {
    Shelf &shelf = cursor_->shelves[place];
    if (shelf.is_awake) {
      shelf.is_awake = false;
      shelf.span.first = std::max(shelf.span.first, position_);
      if (shelf.span.first > shelf.span.last) {
        cursor_->remove_shelf(place);
      }
    }
  }
  return_cursor();
}

std::optional<int64> last_position(const Table &table, size_t index, Value topic, int64 from) {
  Scan scan{table, index};
  std::optional<int64> last;
  if (scan.seek({text_is(1, topic), at_least(2, from)}).next_entry(BackwardScanDirection)) {
    last = DatumGetInt64(scan.entry_value(2));
  }
  scan.end();
  return last;
}

void add_topics(const Table &table, size_t index, Array<std::string_view> &topics) {
  Scan scan{table, index};
  Value last = text_value("");
  while (scan.seek({condition(1, BTGreaterStrategyNumber, F_TEXT_GT, last.value)}).next_entry()) {
    last = text_value(topics.add(c_string(bytes_of(scan.entry_value(1)))));
  }
  scan.end();
}

}  // namespace idem::store
