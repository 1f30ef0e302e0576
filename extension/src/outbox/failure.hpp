// What a failed delivery does to its event.
#pragma once

#include "store/events/parked_table.hpp"

namespace idem::outbox {

struct Failure {
  enum class Kind { rejected, unreachable, permanent };

  Value error;
  Kind kind;
  std::optional<Duration> retry_after;

  // From the arguments of idem_outbox_nack.
  static Failure of(const Arguments &arguments);

  // Ends the event's lease, and sets its next attempt or makes it dead.
  void apply_to(store::ParkedEvent &event) const;
};

}  // namespace idem::outbox
