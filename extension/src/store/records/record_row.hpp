// A record as a row of idem.record.
#pragma once

#include "store/records/record.hpp"

namespace idem::store::record_row {

enum Column : size_t {
  digest,
  expires_at,
  updated_at,
  attempt,
  space,
  status,
  request,
  scope,
  key,
  response,
  response_bytes,
  meta,
  lease_until,
  lease,
  ttl,
  resumable,
  step,
  state,
};

inline constexpr std::array<Oid, state + 1> kTypes{
    UUIDOID,        TIMESTAMPTZOID, TIMESTAMPTZOID, INT4OID, CHAROID,  CHAROID,
    UUIDOID,        TEXTOID,        TEXTOID,        TEXTOID, BYTEAOID, JSONBOID,
    TIMESTAMPTZOID, INTERVALOID,    INTERVALOID,    BOOLOID, TEXTOID,  JSONBOID};

using Row = std::array<Value, kTypes.size()>;

// The row points into its arguments.
Row from_record(const RecordKey &record_key, const Record &record);

// Checks that the row is the key's. The record points into the row's values.
Record to_record(const RecordKey &record_key, const Row &row);

}  // namespace idem::store::record_row
