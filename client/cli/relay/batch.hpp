#pragma once

#include <vector>

#include "database.hpp"
#include "sinks/sink.hpp"

namespace idem::cli {

struct batch;

struct delivery : event {
  enum class stage { waiting, sent, finished };

  batch *owner = nullptr;
  delivery *next_of_key = nullptr;
  bool first_of_key = true;
  stage progress = stage::waiting;
};

/// The events of one fetch, each linked to the next of its topic and key.
struct batch {
  explicit batch(rows fetched);
  batch(const batch &) = delete;
  batch &operator=(const batch &) = delete;

  [[nodiscard]] std::size_t memory() const;

  rows storage;
  std::vector<delivery> deliveries;
  std::size_t unfinished;
};

}  // namespace idem::cli
