-- The columns are in the order of src/store/records/record_row.hpp, which wastes no padding.
CREATE TABLE idem.record (
  digest uuid PRIMARY KEY,
  expires_at timestamptz NOT NULL,
  updated_at timestamptz NOT NULL,
  attempt int NOT NULL,
  space "char" NOT NULL,
  status "char" NOT NULL,
  request uuid,
  scope text COLLATE "C" NOT NULL,
  key text COLLATE "C" NOT NULL,
  -- When finished.
  response text,
  response_bytes bytea,
  meta jsonb,
  -- When unfinished.
  lease_until timestamptz,
  lease interval,
  ttl interval,
  resumable boolean,
  step text,
  state jsonb
) USING heap WITH (autovacuum_vacuum_scale_factor = 0.05);
CREATE INDEX record_expires_at_idx ON idem.record (expires_at) WHERE expires_at < 'infinity';
CREATE INDEX record_lease_until_idx ON idem.record (lease_until) WHERE lease_until IS NOT NULL;
COMMENT ON TABLE idem.record IS 'a row for each request, token, ref, barrier and event mark';

CREATE FUNCTION @extschema@.idem_purge() RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_purge IS 'removes expired rows now and returns their count; admin';

CREATE FUNCTION idem.last_purge() RETURNS timestamptz
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_last_purge';
COMMENT ON FUNCTION idem.last_purge IS 'internal: when a purge last finished, since the server started';

