// A ref names one write to one column of one row, and is spent by it.
//
// Whoever spends a ref holds the row's lock, and waits for nothing else, so refs add no deadlocks.
// The write's own WHERE clause asks whether the ref is unspent, and the server asks again if it
// had to wait for another writer of the row.
#pragma once

#include "rows/lineage.hpp"
#include "rows/target.hpp"
#include "store/records/record.hpp"

namespace idem::rows {

class Ref {
 public:
  // Needs level app.
  Ref(const Target &target, const Column &column, store::Space space, std::string_view ref);

  // Whether the column is part of the key that the ref would be spent under.
  [[nodiscard]] bool depends_on(const Column &column) const;

  // " AND <the ref is unspent>"
  void add_condition(Statement &sql) const;

  // These need the row's lock.
  [[nodiscard]] std::optional<store::StoredRecord> find_use(Row row) const;
  void spend(Row row, Duration ttl, std::optional<Digest> request = std::nullopt) const;

 private:
  [[nodiscard]] store::RecordKey key_for(const Lineage &lineage, Row row) const;
  [[nodiscard]] bool covers_row(const Lineage &lineage) const;
  [[nodiscard]] std::optional<store::StoredRecord> find_use(std::span<const Lineage> lineages,
                                                            Row row) const;
  [[nodiscard]] bool has_unforeseen_use(Row row) const;

  const Target &target_;
  const Column &column_;
  store::Space space_;
  std::string_view ref_;
  std::span<const Lineage> lineages_;
};

}  // namespace idem::rows
