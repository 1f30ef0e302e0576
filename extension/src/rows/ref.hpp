// A ref names one write to one column of one row, and is spent by it.
//
// Whoever spends a ref holds the row's lock, and waits for nothing else, so refs add no deadlocks.
// The write's own WHERE clause asks whether the ref is unspent, and the server asks again if it
// had to wait for another writer of the row.
#pragma once

#include "rows/target.hpp"
#include "store/records/record.hpp"

namespace idem::rows {

class Ref {
 public:
  // Needs level app.
  Ref(const Table &table, const Column &column, store::Space space, std::string_view ref);

  // " AND <the ref is unspent>"
  void add_condition(Statement &sql) const;

  // These need the row's lock.
  [[nodiscard]] std::optional<store::StoredRecord> find_use(Row row) const;
  void spend(Row row, Duration ttl, std::optional<Digest> request = std::nullopt) const;

 private:
  [[nodiscard]] store::RecordKey key_for(Row row) const;

  const Table &table_;
  store::Space space_;
  std::string_view ref_;
  int64 column_id_ = 0;
};

}  // namespace idem::rows
