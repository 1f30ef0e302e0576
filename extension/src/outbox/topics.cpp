// Topic filters, and idem_outbox_topics.
#include "outbox/topics.hpp"

#include "base/function.hpp"
#include "base/privileges.hpp"
#include "store/events/event_queue.hpp"
#include "store/events/parked_table.hpp"

extern "C" {
#include "utils/array.h"
}

namespace idem::outbox {
namespace {

bool is_wildcard(char c) {
  return c == '*' || c == '?';
}

bool has_wildcard(std::string_view glob) {
  return std::any_of(glob.begin(), glob.end(), is_wildcard);
}

// On a mismatch, only the last star needs to take more.
bool glob_matches(std::string_view glob, std::string_view topic) {
  size_t in_glob = 0;
  size_t after_star = 0;
  size_t star_end = 0;
  for (size_t in_topic = 0; in_topic < topic.size();) {
    const char wanted = in_glob < glob.size() ? glob[in_glob] : '\0';
    if (wanted == '*') {
      after_star = ++in_glob;
      star_end = in_topic;
    } else if (wanted == '?' || wanted == topic[in_topic]) {
      ++in_glob;
      ++in_topic;
    } else if (after_star > 0) {
      in_glob = after_star;
      in_topic = ++star_end;
    } else {
      return false;
    }
  }
  return glob.find_first_not_of('*', in_glob) == std::string_view::npos;
}

}  // namespace

TopicFilter TopicFilter::everything() {
  TopicFilter filter;
  filter.included_.add("*");
  return filter;
}

TopicFilter TopicFilter::of_array(Datum globs) {
  TopicFilter filter;
  ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(globs), 0, nullptr);
  for (Value glob = kNull; array_iterate(elements, &glob.value, &glob.isnull);) {
    filter.add(glob);
  }
  if (filter.included_.empty() && !filter.excluded_.empty()) {
    filter.included_.add("*");
  }
  return filter;
}

TopicFilter TopicFilter::of_glob(Value glob) {
  return of_array(
      PointerGetDatum(construct_array(&glob.value, 1, TEXTOID, -1, false, TYPALIGN_INT)));
}

void TopicFilter::add(Value glob) {
  const std::string_view given = checked_identifier(glob, "topic");
  const bool excludes = given.starts_with('!');
  const std::string_view pattern = given.substr(excludes ? 1 : 0);
  if (pattern.empty() || !std::all_of(pattern.begin(), pattern.end(), [](char c) {
        return is_topic_character(c) || is_wildcard(c);
      })) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("invalid topic pattern \"%s\"", c_string(given)),
            errhint("Use a topic's characters, \"*\" for any run of them, \"?\" for any one, and a "
                    "leading \"!\" to exclude."));
  }
  (excludes ? excluded_ : included_).add(pattern);
}

bool TopicFilter::admits(std::string_view topic) const {
  const auto matches = [topic](std::string_view glob) { return glob_matches(glob, topic); };
  return std::any_of(included_.begin(), included_.end(), matches) &&
         std::none_of(excluded_.begin(), excluded_.end(), matches);
}

Array<std::string_view> TopicFilter::topics() const {
  Array<std::string_view> topics;
  if (std::any_of(included_.begin(), included_.end(), has_wildcard)) {
    store::EventQueue queue{store::Access::read};
    queue.add_topics(topics);
    queue.close();
    store::ParkedTable parked{store::Access::read};
    parked.add_topics(topics);
    parked.close();
  } else {
    for (const std::string_view name : included_) {
      topics.add(name);
    }
  }
  std::sort(topics.begin(), topics.end());
  const auto *end = std::remove_if(topics.begin(), std::unique(topics.begin(), topics.end()),
                                   [this](std::string_view topic) { return !admits(topic); });
  topics.truncate(end - topics.begin());
  return topics;
}

IDEM_FUNCTION(idem_outbox_topics) {
  require(Level::relay);
  begin_rows(fcinfo);
  store::EventQueue queue{store::Access::read};
  store::ParkedTable parked{store::Access::read};
  store::begin_latest_snapshot();
  const TimestampTz time = now();
  const TopicFilter everything = TopicFilter::everything();
  for (const std::string_view topic : everything.topics()) {
    int64 pending = 0;
    queue.for_each(topic, [&](HeapTuple /*event*/) { ++pending; });
    parked.for_each_of_topic(topic, [&](const store::ParkedEvent &event) {
      pending += event.due_at && event.ready_at <= time ? 1 : 0;
    });
    if (pending > 0) {
      add_row(fcinfo, {text_value(topic), value_of(Int64GetDatum(pending))});
    }
  }
  store::end_latest_snapshot();
  parked.close();
  queue.close();
  return 0;
}

}  // namespace idem::outbox
