// Choosing topics by globs.
#pragma once

#include "base/containers.hpp"
#include "base/datum.hpp"

namespace idem::outbox {

// Admits a topic that matches a glob, unless it matches one that starts with "!". With no globs of
// the first kind, but some of the second, every other topic is admitted.
class TopicFilter {
 public:
  static TopicFilter everything();
  // Each raises 22023 for a glob that could match no topic.
  static TopicFilter of_array(Datum globs);
  static TopicFilter of_glob(Value glob);

  // In order, the admitted topics that have events, and maybe some that have none.
  [[nodiscard]] Array<std::string_view> topics() const;
  [[nodiscard]] bool admits(std::string_view topic) const;

 private:
  void add(Value glob);

  Array<std::string_view> included_;
  Array<std::string_view> excluded_;
};

}  // namespace idem::outbox
