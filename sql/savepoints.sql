-- Claims follow savepoints, and never crowd the server's lock table.
\pset null NULL
\pset format unaligned
\set VERBOSITY sqlstate
CREATE TEMP VIEW locks AS SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();

-- rolling back a completion reopens the claim, which is still locked
BEGIN;
SELECT outcome FROM idem_claim('savepoints', 'a');
SAVEPOINT s;
SELECT idem_complete('savepoints', 'a', 'first');
ROLLBACK TO s;
TABLE locks;
SELECT outcome FROM idem_claim('savepoints', 'a');
SELECT idem_complete('savepoints', 'a', 'second');
COMMIT;
SELECT outcome, response FROM idem_lookup('savepoints', 'a');

-- and is stored if it stays open
BEGIN;
SELECT outcome FROM idem_claim('savepoints', 'b');
SAVEPOINT s;
SELECT idem_checkpoint('savepoints', 'b', 'undone');
SELECT idem_complete('savepoints', 'b');
ROLLBACK TO s;
COMMIT;
SELECT idem_renew('savepoints', 'b', '1 microsecond', 1);
SELECT outcome, step FROM idem_lookup('savepoints', 'b');

-- rolling back the claim itself frees the key
BEGIN;
SAVEPOINT s;
SELECT outcome FROM idem_claim('savepoints', 'c');
ROLLBACK TO s;
TABLE locks;
SELECT idem_complete('savepoints', 'c');
ROLLBACK TO s;
COMMIT;
SELECT outcome FROM idem_lookup('savepoints', 'c');

-- a claim made under a released savepoint belongs to the parent
BEGIN;
SAVEPOINT s;
SELECT outcome FROM idem_claim('savepoints', 'd');
RELEASE s;
SAVEPOINT t;
ROLLBACK TO t;
RELEASE t;
SELECT idem_complete('savepoints', 'd');
TABLE locks;
COMMIT;

-- release and claim again, on both sides of a savepoint
BEGIN;
SELECT outcome, attempt FROM idem_claim('savepoints', 'e', '1');
SELECT idem_release('savepoints', 'e');
SELECT outcome, attempt FROM idem_claim('savepoints', 'e', '2');
SAVEPOINT s;
SELECT idem_release('savepoints', 'e');
SELECT outcome, attempt FROM idem_claim('savepoints', 'e', '3');
SELECT idem_complete('savepoints', 'e', 'third');
SELECT idem_forget('savepoints', 'e');
ROLLBACK TO s;
SELECT idem_complete('savepoints', 'e', 'second', attempt => 3);
ROLLBACK TO s;
SELECT idem_complete('savepoints', 'e', 'second', attempt => 2);
COMMIT;
SELECT outcome, response FROM idem_claim('savepoints', 'e', '2');

-- users' advisory locks cannot release a claim
BEGIN;
SELECT outcome FROM idem_claim('savepoints', 'f');
SELECT pg_advisory_unlock_all();
SELECT objsubid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();
ROLLBACK;

-- 100,000 keys in one transaction: all claimed, then all but one finished in another order
BEGIN;
SELECT outcome, count(*) FROM generate_series(1, 100000) g, idem_claim('many', g::text) GROUP BY 1;
TABLE locks;
SELECT count(idem_complete('many', g::text, g)) FROM (SELECT g FROM generate_series(2, 100000) g ORDER BY md5(g::text)) shuffled;
COMMIT;
SELECT status, count(*) FROM idem.requests WHERE scope = 'many' GROUP BY 1 ORDER BY 1;
DELETE FROM idem.record WHERE scope = 'many';
VACUUM idem.record;
