// Which topics a fetch takes from. The one that has waited longest goes first, so that none
// starves.
#pragma once

#include "outbox/batch.hpp"
#include "outbox/topics.hpp"

namespace idem::outbox {

// Leaves the batch empty only if nothing is deliverable.
void fill_batch(Batch &batch, const TopicFilter &filter);

}  // namespace idem::outbox
