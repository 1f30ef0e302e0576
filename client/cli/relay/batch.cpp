#include "relay/batch.hpp"

#include <memory_resource>
#include <unordered_map>
#include <utility>

namespace idem::cli {
namespace {

using key_and_topic = std::pair<std::string_view, std::string_view>;

struct hash_of_key {
  std::size_t operator()(const key_and_topic &names) const {
    constexpr std::hash<std::string_view> hash;
    return hash(names.first) * 31 + hash(names.second);
  }
};

}  // namespace

batch::batch(rows fetched)
    : storage{std::move(fetched)}, deliveries(storage.size()), unfinished{deliveries.size()} {
  enum column { id, topic, key, payload, payload_bytes, headers, header_texts, attempt, receipt };
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<key_and_topic, delivery *, hash_of_key> last_of_key{deliveries.size(),
                                                                              &memory};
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
