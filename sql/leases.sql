-- Claims that span transactions.
\pset null NULL
\pset format unaligned
CREATE TEMP VIEW leases AS SELECT key, status, attempt, lease_until - updated_at AS lease, expires_at - lease_until AS ttl
  FROM idem.requests WHERE scope = 'leases';

SELECT outcome, attempt FROM idem_claim('leases', 'a', '1', lease => '1 hour', ttl => '2 hours');
TABLE leases;
SELECT outcome, attempt, retry_after BETWEEN '30 min' AND '1 hour' FROM idem_claim('leases', 'a', '1', wait => '5 ms');
SELECT outcome FROM idem_claim('leases', 'a', '2');
SELECT outcome FROM idem_takeover('leases', 'a');

-- only the holder, who knows the attempt, can touch it
SELECT idem_complete('leases', 'a', 'x');
\echo :LAST_ERROR_SQLSTATE
SELECT idem_complete('leases', 'a', 'x', attempt => 2);
SELECT idem_complete('leases', 'never', 'x', attempt => 1);
\set VERBOSITY sqlstate
SELECT idem_checkpoint('leases', 'a', 'step');
SELECT idem_renew('leases', 'a');
SELECT idem_release('leases', 'a');
SELECT idem_once('leases', 'a');
SELECT idem_once_each('leases', '{a}');

SELECT idem_renew('leases', 'a', '3 hours', 1);
TABLE leases;
SELECT idem_checkpoint('leases', 'a', 'charged', '{"charge": 9}', 1);
TABLE leases;

-- the holder goes quiet, and the next caller resumes
SELECT idem_renew('leases', 'a', '1 microsecond', 1);
SELECT * FROM idem_lookup('leases', 'a');
SELECT key, attempt, step, state FROM idem.abandoned WHERE scope = 'leases';
SELECT outcome, step FROM idem_claim('leases', 'a', '2');
SELECT * FROM idem_claim('leases', 'a', '1');

-- the slow holder is refused each time, and the new one is untouched
SELECT idem_complete('leases', 'a', 'slow', attempt => 1);
SELECT idem_checkpoint('leases', 'a', 'slow', attempt => 1);
SELECT idem_renew('leases', 'a', attempt => 1);
SELECT idem_release('leases', 'a', 1);
TABLE leases;

-- after a checkpoint, a release does not start the request afresh
SELECT idem_release('leases', 'a', 2);
SELECT idem_renew('leases', 'a', attempt => 2);
SELECT outcome FROM idem_claim('leases', 'a', '2');
SELECT * FROM idem_takeover('leases', 'a');
SELECT idem_complete('leases', 'a', 'done', attempt => 3);
SELECT idem_complete('leases', 'a', 'again', attempt => 3);
SELECT * FROM idem_claim('leases', 'a', '1');
SELECT outcome, response FROM idem_takeover('leases', 'a');
SELECT outcome FROM idem_takeover('leases', 'never');

-- released with nothing done: any request may have the key, and the count goes on
SELECT outcome, attempt FROM idem_claim('leases', 'b', '1');
SELECT idem_release('leases', 'b', 1);
SELECT outcome FROM idem_lookup('leases', 'b');
SELECT outcome, attempt FROM idem_claim('leases', 'b', '2', lease => '1 microsecond');
-- but a takeover leaves doubt, even with no checkpoint
SELECT outcome, attempt, step FROM idem_claim('leases', 'b', '2');
SELECT idem_release('leases', 'b', 3);
SELECT outcome, attempt FROM idem_claim('leases', 'b', '2');

-- a holder whose lease ran out may finish, until the ttl has passed as well
SELECT outcome FROM idem_claim('leases', 'late', lease => '1 microsecond');
SELECT idem_complete('leases', 'late', attempt => 1);
SELECT outcome FROM idem_claim('leases', 'too late', lease => '1 microsecond', ttl => '1 microsecond');
SELECT idem_complete('leases', 'too late', attempt => 1);

-- the lease counts from the commit
BEGIN;
SELECT outcome FROM idem_claim('leases', 'plain', lease => '1 hour');
SELECT outcome FROM idem_claim('leases', 'checkpointed', lease => '1 hour');
SELECT idem_checkpoint('leases', 'checkpointed', 'step');
SELECT outcome FROM idem_claim('leases', 'renewed', lease => '1 hour');
SELECT idem_renew('leases', 'renewed', '2 hours');
SELECT clock_timestamp() AS before_commit \gset
COMMIT;
SELECT key, updated_at > :'before_commit', lease_until - updated_at FROM idem.requests
WHERE scope = 'leases' AND key IN ('plain', 'checkpointed', 'renewed') ORDER BY key;

-- a transaction's own claim stays held past its lease
BEGIN;
SELECT outcome FROM idem_claim('leases', 'own', lease => '1 microsecond');
SELECT idem_checkpoint('leases', 'own', 'step');
SELECT outcome FROM idem_claim('leases', 'own');
COMMIT;

-- the write at commit can toast, and works after the transaction has turned read-only
SELECT idem_checkpoint('leases', 'own', 'large', (SELECT jsonb_agg(md5(g::text)) FROM generate_series(1, 5000) g), 1);
BEGIN;
SELECT outcome, jsonb_array_length(state) FROM idem_claim('leases', 'own', lease => '1 microsecond');
SET TRANSACTION READ ONLY;
COMMIT;
SELECT attempt, step, jsonb_array_length(state) FROM idem.abandoned WHERE scope = 'leases' AND key = 'own';
