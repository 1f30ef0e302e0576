CREATE FUNCTION @extschema@.idem_emit(
    topic text, payload anycompatible, key text DEFAULT NULL,
    headers jsonb DEFAULT NULL, delay interval DEFAULT '0',
    checkable boolean DEFAULT false)
  RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_emit IS 'adds an event that exists if this transaction commits, and returns its id';

CREATE TYPE idem.fetched_event AS (
  id text,
  topic text,
  key text,
  payload text,
  payload_bytes bytea,
  headers jsonb,
  attempt int,
  receipt bigint
);
COMMENT ON TYPE idem.fetched_event IS 'a row of idem_outbox_fetch';

CREATE FUNCTION @extschema@.idem_outbox_fetch(
    topics text[] DEFAULT NULL, max_events int DEFAULT 100,
    lease interval DEFAULT '30 s', wait interval DEFAULT '0',
    max_bytes bigint DEFAULT 16777216)
  RETURNS SETOF idem.fetched_event LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_fetch IS 'leases deliverable events, in order for each key; relay';

CREATE FUNCTION @extschema@.idem_outbox_ack(receipts bigint[]) RETURNS int LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_ack IS 'removes delivered events and returns their count; relay';

CREATE FUNCTION @extschema@.idem_outbox_nack(
    receipt bigint, error text, kind text DEFAULT 'rejected',
    retry_after interval DEFAULT NULL)
  RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_nack IS 'reports a failed delivery: rejected, unreachable or permanent; relay';

CREATE FUNCTION @extschema@.idem_outbox_release(receipts bigint[]) RETURNS int LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_release IS 'gives fetched events back, counting no attempt; relay';

CREATE FUNCTION @extschema@.idem_outbox_renew(receipts bigint[], lease interval DEFAULT '30 s')
  RETURNS int LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_renew IS 'starts the lease of fetched events afresh; relay';

CREATE FUNCTION @extschema@.idem_outbox_topics() RETURNS TABLE (topic text, pending bigint)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_topics IS 'counts the events that await delivery, by topic; relay';

CREATE FUNCTION @extschema@.idem_outbox_retry(
    id text DEFAULT NULL, topic text DEFAULT NULL,
    force boolean DEFAULT false)
  RETURNS int LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_retry IS 'makes dead events deliverable again and returns their count; admin';

CREATE FUNCTION @extschema@.idem_outbox_discard(id text) RETURNS int LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_outbox_discard IS 'gives up a dead event for good, and logs that; admin';

CREATE FUNCTION @extschema@.idem_event_mark(id text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_event_mark IS 'ties a half message to this transaction';

CREATE FUNCTION @extschema@.idem_event_resolve(id text) RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_event_resolve IS 'says for good whether an event''s transaction committed: committed or rolled_back';

CREATE FUNCTION @extschema@.idem_event_prepare(
    topic text, payload anycompatible, origin text,
    key text DEFAULT NULL, headers jsonb DEFAULT NULL,
    check_after interval DEFAULT '10 s')
  RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_event_prepare IS 'adds a half message, which is held until it is confirmed, and returns its id';

CREATE FUNCTION @extschema@.idem_event_confirm(id text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_event_confirm IS 'makes a half message deliverable';

CREATE FUNCTION @extschema@.idem_event_cancel(id text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_event_cancel IS 'removes a half message';

CREATE FUNCTION @extschema@.idem_event_unsettled() RETURNS TABLE (id text, origin text)
  LANGUAGE c ROWS 10 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_event_unsettled IS 'lists the half messages that are due to be checked with their origin; relay';

