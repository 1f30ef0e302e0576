#include "store/records/record_row.hpp"

namespace idem::store::record_row {

Row from_record(const RecordKey &record_key, const Record &record) {
  Row row;
  row.fill(kNull);
  row[digest] = value_of(record_key.digest.datum());
  row[expires_at] = value_of(TimestampTzGetDatum(record.expires_at));
  row[updated_at] = value_of(TimestampTzGetDatum(record.updated_at));
  row[attempt] = value_of(Int32GetDatum(record.attempt));
  row[space] = value_of(CharGetDatum(static_cast<char>(record_key.space)));
  row[status] = value_of(CharGetDatum(static_cast<char>(record.status)));
  row[request] = record.request ? value_of(record.request->datum()) : kNull;
  row[scope] = text_value(record_key.scope);
  row[key] = text_value(record_key.key);
  if (record.status == Status::finished) {
    row[response] = record.response.text;
    row[response_bytes] = record.response.bytes;
    row[meta] = record.meta;
  } else {
    row[lease_until] = value_of(TimestampTzGetDatum(record.lease_until));
    row[lease] = value_of(interval_of(record.lease));
    row[ttl] = value_of(interval_of(record.ttl));
    row[resumable] = value_of(BoolGetDatum(record.resumable));
    row[step] = record.step;
    row[state] = record.state;
  }
  return row;
}

Record to_record(const RecordKey &record_key, const Row &row) {
  if (static_cast<Space>(DatumGetChar(row[space].value)) != record_key.space ||
      bytes_of(row[scope].value) != record_key.scope ||
      bytes_of(row[key].value) != record_key.key) {
    ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
            errmsg("the record for key \"%s\" in scope \"%s\" belongs to another key",
                   c_string(record_key.key), c_string(record_key.scope)),
            errhint("Undo any direct change to idem.record, or restore it from a backup."));
  }
  Record record{
      .status = static_cast<Status>(DatumGetChar(row[status].value)),
      .attempt = DatumGetInt32(row[attempt].value),
      .updated_at = DatumGetTimestampTz(row[updated_at].value),
      .expires_at = DatumGetTimestampTz(row[expires_at].value),
      .response = {row[response], row[response_bytes]},
      .meta = row[meta],
      .step = row[step],
      .state = row[state],
  };
  if (!row[request].isnull) {
    record.request = Digest::from_datum(row[request].value);
  }
  if (!row[lease_until].isnull && !row[lease].isnull && !row[ttl].isnull) {
    record.lease_until = DatumGetTimestampTz(row[lease_until].value);
    record.lease = duration_of(row[lease].value);
    record.ttl = duration_of(row[ttl].value);
    record.resumable = DatumGetBool(row[resumable].value);
  }
  return record;
}

}  // namespace idem::store::record_row
