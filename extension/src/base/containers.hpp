// Containers of plain values. Their memory context frees them, so they have no destructors.
#pragma once

#include "base/server.hpp"

namespace idem {

template <typename Element>
class Array {
  static_assert(std::is_trivially_copyable_v<Element>);

 public:
  Element &add(const Element &element) {
    if (size_ == capacity_) {
      capacity_ = std::max<size_t>(2 * capacity_, 4);
      const size_t bytes = capacity_ * sizeof(Element);
      data_ = static_cast<Element *>(data_ == nullptr ? MemoryContextAllocHuge(context_, bytes)
                                                      : repalloc_huge(data_, bytes));
    }
    return *new (data_ + size_++) Element{element};
  }
  void truncate(size_t size) { size_ = size; }

  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] Element *begin() const { return data_; }
  [[nodiscard]] Element *end() const { return data_ + size_; }
  [[nodiscard]] Element &back() const { return data_[size_ - 1]; }
  Element &operator[](size_t index) const { return data_[index]; }

 private:
  MemoryContext context_ = CurrentMemoryContext;
  Element *data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// Finds a place in an Array by a number.
class Places {
 public:
  void set(uint64 number, size_t place);
  void erase(uint64 number);
  [[nodiscard]] std::optional<size_t> find(uint64 number) const;

 private:
  MemoryContext context_ = CurrentMemoryContext;
  struct places_hash *table_ = nullptr;
};

}  // namespace idem
