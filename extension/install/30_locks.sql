-- The columns are in the order of src/store/lock_table.cpp. The fence is in the key so that a
-- takeover conflicts with idem_lock_check's FOR KEY SHARE, and a renewal does not.
CREATE TABLE idem.lock (
  fence bigint NOT NULL,
  expires_at timestamptz NOT NULL,
  -- NULL once released.
  lease_until timestamptz,
  lease interval NOT NULL,
  name text COLLATE "C" NOT NULL,
  owner text COLLATE "C" NOT NULL,
  PRIMARY KEY (name, fence)
) USING heap WITH (fillfactor = 80);
-- A name that was compressed would count as a changed key at each renewal.
ALTER TABLE idem.lock ALTER name SET STORAGE PLAIN, ALTER owner SET STORAGE PLAIN;
CREATE INDEX lock_expires_at_idx ON idem.lock (expires_at);
COMMENT ON TABLE idem.lock IS 'a row for each lock that is held, or was until lately';

CREATE FUNCTION @extschema@.idem_lock_acquire(
    name text, owner text, lease interval DEFAULT '30 s',
    wait interval DEFAULT '0')
  RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lock_acquire IS 'takes a lock for a lease and returns its fence, or NULL if it is held';

CREATE FUNCTION @extschema@.idem_lock_renew(name text, fence bigint, lease interval DEFAULT NULL)
  RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lock_renew IS 'starts a lock''s lease afresh; false if the lock is lost';

CREATE FUNCTION @extschema@.idem_lock_release(name text, fence bigint)
  RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lock_release IS 'frees a lock; false if the fence no longer held it';

CREATE FUNCTION @extschema@.idem_lock_check(name text, fence bigint)
  RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lock_check IS 'fails unless the fence holds the lock, and holds off a takeover until the transaction ends';

CREATE VIEW idem.locks WITH (security_barrier) AS
  SELECT name, owner, fence, lease_until
  FROM idem.lock
  WHERE idem.require_level('monitor') AND lease_until > clock_timestamp();
COMMENT ON VIEW idem.locks IS 'the locks that are held';

