#include "relay/batch.hpp"

#include <map>
#include <utility>

namespace idem::cli {

batch::batch(rows fetched)
    : storage{std::move(fetched)}, deliveries(storage.size()), unfinished{deliveries.size()} {
  enum column { id, topic, key, payload, payload_bytes, headers, header_texts, attempt, receipt };
  std::map<std::pair<std::string_view, std::string_view>, delivery *> last_of_key;
  for (int row = 0; row < storage.size(); ++row) {
    delivery &next = deliveries[row];
    next.owner = this;
    next.id = storage.text(row, id);
    next.topic = storage.text(row, topic);
    next.key = storage.field(row, key);
    next.binary = storage.field(row, payload_bytes).has_value();
    next.payload = storage.text(row, next.binary ? payload_bytes : payload);
    next.headers = storage.field(row, headers);
    next.header_texts = storage.field(row, header_texts);
    next.attempt = storage.number(row, attempt);
    next.receipt = storage.number(row, receipt);
    if (!next.key) {
      continue;
    }
    if (delivery *before = std::exchange(last_of_key[{*next.key, next.topic}], &next)) {
      before->next_of_key = &next;
      next.first_of_key = false;
    }
  }
}

std::size_t batch::memory() const {
  return storage.memory() + deliveries.size() * sizeof(delivery);
}

}  // namespace idem::cli
