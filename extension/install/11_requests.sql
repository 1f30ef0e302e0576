CREATE TYPE idem.claim_result AS (
  outcome text,
  response text,
  response_bytes bytea,
  meta jsonb,
  attempt int,
  step text,
  state jsonb,
  retry_after interval
);
COMMENT ON TYPE idem.claim_result IS 'the answer of idem_claim, idem_lookup and idem_takeover';

CREATE FUNCTION @extschema@.idem_claim(
    scope text, key text, request jsonb DEFAULT NULL,
    ttl interval DEFAULT '7 days', lease interval DEFAULT '1 minute',
    wait interval DEFAULT '0')
  RETURNS SETOF idem.claim_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_claim IS 'asks to do a request: claimed, resumed, replay, in_progress or mismatch';

CREATE FUNCTION @extschema@.idem_complete(
    scope text, key text, response anycompatible DEFAULT NULL,
    meta jsonb DEFAULT NULL, attempt int DEFAULT NULL)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_complete IS 'finishes a claimed request and stores its response';

CREATE FUNCTION @extschema@.idem_checkpoint(
    scope text, key text, step text, state jsonb DEFAULT NULL,
    attempt int DEFAULT NULL)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_checkpoint IS 'records how far a claimed request has come, and renews its lease';

CREATE FUNCTION @extschema@.idem_renew(
    scope text, key text, lease interval DEFAULT NULL,
    attempt int DEFAULT NULL)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_renew IS 'starts a claim''s lease afresh';

CREATE FUNCTION @extschema@.idem_release(scope text, key text, attempt int DEFAULT NULL)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_release IS 'gives up a claim without finishing it';

CREATE FUNCTION @extschema@.idem_lookup(scope text, key text)
  RETURNS SETOF idem.claim_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lookup IS 'says where a request stands, claiming nothing: replay, in_progress, abandoned or unknown';

CREATE FUNCTION @extschema@.idem_takeover(scope text, key text)
  RETURNS SETOF idem.claim_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_takeover IS 'resumes an abandoned claim without its request; admin';

CREATE FUNCTION @extschema@.idem_forget(scope text, key text) RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_forget IS 'removes a key, so that its request can run again; admin';

CREATE FUNCTION idem.check_commit() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'idem_check_commit';
COMMENT ON FUNCTION idem.check_commit IS 'internal: an error if the commit just before stopped waiting for a standby';

CREATE VIEW idem.requests WITH (security_barrier) AS
  SELECT scope, key,
         CASE WHEN status = 'f' THEN 'finished'
              WHEN status = 'r' AND NOT resumable THEN 'released'
              WHEN status = 'o' AND lease_until > clock_timestamp() THEN 'in_progress'
              ELSE 'abandoned' END AS status,
         attempt, updated_at, lease_until, expires_at
  FROM idem.record
  WHERE idem.require_level('monitor') AND space = 'r' AND expires_at > clock_timestamp();
COMMENT ON VIEW idem.requests IS 'every stored request, without its response';

CREATE FUNCTION idem.abandoned_claims()
  RETURNS TABLE (scope text, key text, attempt int, step text, state jsonb, updated_at timestamptz,
                 lease_until timestamptz, expires_at timestamptz)
  LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'idem_abandoned_claims';
COMMENT ON FUNCTION idem.abandoned_claims IS 'internal: the rows of idem.abandoned';

CREATE VIEW idem.abandoned AS SELECT * FROM idem.abandoned_claims();
COMMENT ON VIEW idem.abandoned IS 'unfinished claims past their lease, with their last checkpoint';

