SET idem.auto_purge = off;

CREATE PROCEDURE end_leases() LANGUAGE sql AS $$
  UPDATE idem.lock SET lease_until = now() WHERE lease_until IS NOT NULL;
  UPDATE idem.lock SET expires_at = now();
$$;
CREATE VIEW leases AS
  SELECT name, owner, ceil(extract(epoch FROM lease_until - clock_timestamp()) / 3600) AS hours
  FROM idem.locks ORDER BY name;
-- The error's SQLSTATE and detail; its message holds the fence, which differs from run to run.
CREATE FUNCTION checked(name text, fence bigint) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
BEGIN
  PERFORM idem_lock_check(name, fence);
  RETURN 'ok';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
  RETURN SQLSTATE || ' ' || detail;
END $$;

-- A lock excludes other owners, outlives its connection, and gives its owner the same fence again.
SELECT idem_lock_acquire('job', 'ann', '1 hour') AS first \gset
\connect
SET idem.auto_purge = off;
SELECT idem_lock_acquire('job', 'bob') AS bob, idem_lock_acquire('job', 'bob', wait => '5 ms') AS waited,
       idem_lock_acquire('job', 'ann') = :first AS same, checked('job', :first),
       idem_lock_acquire('Job', 'bob', '1 hour') IS NOT NULL AS other_name;
TABLE leases;

-- Asking again prolongs the lease. A renewal sets it, by default to the lock's own.
SELECT idem_lock_acquire('job', 'ann', '2 hours') = :first AS same, (SELECT fence FROM idem.locks WHERE name = 'job') = :first AS shown;
TABLE leases;
SELECT idem_lock_renew('job', :first, '5 hours');
TABLE leases;
SELECT idem_lock_renew('job', :first);
TABLE leases;

-- Another fence can do nothing.
SELECT idem_lock_renew('job', 1), idem_lock_release('job', 1), idem_lock_release('none', 1);
SELECT idem_lock_check('job', 1);
SELECT idem_lock_check('none', 1);

-- A release is final.
SELECT idem_lock_release('job', :first), idem_lock_release('job', :first),
       idem_lock_renew('job', :first), checked('job', :first);
TABLE leases;

-- A holder that pauses past its lease has lost the lock, whether or not it was taken over.
SELECT idem_lock_acquire('job', 'ann') AS second \gset
CALL end_leases();
SELECT :second > :first AS rose, checked('job', :second), idem_lock_renew('job', :second),
       idem_lock_release('job', :second);
SELECT idem_lock_acquire('job', 'bob', '1 hour') AS third \gset
SELECT :third > :second AS rose, checked('job', :second), idem_lock_renew('job', :second),
       idem_lock_release('job', :second), checked('job', :third);

-- A waiter gets a lock whose lease runs out, and can be cancelled.
SELECT idem_lock_acquire('brief', 'ann', '20 ms') < idem_lock_acquire('brief', 'bob', '1 hour', '1 minute') AS rose;
SET statement_timeout = '20 ms';
SELECT idem_lock_acquire('brief', 'cat', wait => idem_forever());
RESET statement_timeout;

-- Everything rolls back with the transaction and its savepoints.
BEGIN;
SELECT idem_lock_acquire('undone', 'ann') IS NOT NULL AS acquired;
SAVEPOINT handover;
SELECT checked('job', :third), idem_lock_release('job', :third), idem_lock_acquire('job', 'cat') > :third AS rose;
ROLLBACK TO handover;
SELECT checked('job', :third);
ROLLBACK;
TABLE leases;

-- Expired rows are purged, and the clock keeps fences rising.
CALL end_leases();
SELECT idem_lock_acquire('kept', 'ann', idem_forever()) IS NOT NULL AS acquired;
SELECT idem_purge() >= 3 AS purged;
SELECT name, lease_until FROM idem.lock;
SELECT fence > :third AS rose, fence >= extract(epoch FROM now()) * 1000000 AS not_below_clock
FROM idem_lock_acquire('job', 'ann') fence;
SELECT idem_lock_release(name, fence) FROM idem.locks WHERE name = 'kept';
SELECT idem_purge();

-- A row from a server whose clock was ahead stays until this clock has passed its fence.
UPDATE idem.lock SET fence = fence + 86400000000, lease_until = now() RETURNING fence AS ahead \gset
SELECT idem_lock_release('job', idem_lock_acquire('job', 'bob', '1 hour')), idem_purge(),
       idem_lock_acquire('job', 'cat') - :ahead AS rose_by;

-- One transaction can hold and check more locks than the server's lock table has room for.
SELECT count(idem_lock_check(name, idem_lock_acquire(name, 'ann')))
FROM generate_series(1, 20000) n, concat('many ', n) name;
TRUNCATE idem.lock;

-- It all works through SQL too, once a DBA has added to the table.
CREATE INDEX lock_owner_idx ON idem.lock (lower(owner));
SELECT idem_lock_acquire(repeat('n', 1024), repeat('o', 1024)) AS fence \gset
SELECT checked(name, :fence), idem_lock_renew(name, :fence), idem_lock_release(name, :fence),
       idem_lock_acquire(name, 'bob') > :fence AS rose
FROM repeat('n', 1024) name;
DROP INDEX idem.lock_owner_idx;

-- Bad arguments.
SELECT idem_lock_check('job', NULL);
SELECT idem_lock_acquire('job', NULL);
SELECT idem_lock_acquire('', 'ann');
SELECT idem_lock_acquire('job', 'ann', '0');
SELECT idem_lock_acquire('job', 'ann', NULL);
SELECT idem_lock_acquire('job', 'ann', wait => '-1 s');
SELECT idem_lock_renew('job', 1, '0');
BEGIN READ ONLY;
SELECT idem_lock_check('job', 1);
ROLLBACK;

CREATE ROLE regress_lock_stranger;
SET ROLE regress_lock_stranger;
\set VERBOSITY sqlstate
SELECT idem_lock_acquire('job', 'ann');
SELECT idem_lock_renew('job', 1);
SELECT idem_lock_release('job', 1);
SELECT idem_lock_check('job', 1);
TABLE idem.locks;
RESET ROLE;

DROP ROLE regress_lock_stranger;
DROP VIEW leases;
DROP ROUTINE end_leases, checked;
TRUNCATE idem.lock;
