-- Claim, complete and replay, in one transaction.
\pset null NULL
\pset format unaligned

BEGIN;
SELECT * FROM idem_claim('requests', 'a', '{"a": 1, "b": 2}');
-- held by this transaction too, whatever the request and however long one waits
SELECT outcome, attempt, retry_after FROM idem_claim('requests', 'a', '{"other": 1}', wait => '1 hour');
SELECT outcome FROM idem_lookup('requests', 'a');
SELECT idem_complete('requests', 'a', '{ "id" :7 }', '{"status": 201}');
SELECT outcome, response FROM idem_claim('requests', 'a', '{"a": 1, "b": 2}');
COMMIT;

-- requests match by value, and a mismatch shows nothing
SELECT * FROM idem_claim('requests', 'a', '{"b": 2.0, "a": 1}');
SELECT * FROM idem_claim('requests', 'a', '{"a": 1, "b": 3}');
SELECT outcome FROM idem_claim('requests', 'a');
SELECT * FROM idem_lookup('requests', 'a');
SELECT * FROM idem_lookup('requests', 'never');

CREATE FUNCTION pg_temp.finish(scope text, key text, request jsonb, response anyelement) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  outcome text := (idem_claim(scope, key, request)).outcome;
BEGIN
  PERFORM idem_complete(scope, key, response);
  RETURN outcome;
END $$;

CREATE TEMP TABLE pairs (key, first, second) AS
  VALUES ('p1', '[1, 2]'::jsonb, '[2, 1]'::jsonb), ('p2', '9007199254740993', '9007199254740992'), ('p3', NULL, NULL),
         ('p4', NULL, 'null'), ('p5', '1', '[1]'), ('p6', '1e2', '100.00'), ('p7', '"1"', '1'), ('p8', '{}', '[]');
SELECT count(pg_temp.finish('requests', key, first, 0)) FROM pairs;
SELECT first, second, outcome FROM pairs, idem_claim('requests', key, second);

-- scopes are separate, and compared byte for byte
SELECT pg_temp.finish(scope, key, NULL, 0)
FROM (VALUES ('ab', 'c'), ('a', 'bc'), ('other', 'a'), ('requests', 'A'), ('requests', 'a ')) AS keys (scope, key);

-- responses come back as they went in
CREATE DOMAIN pg_temp.blob AS bytea;
SELECT pg_temp.finish('responses', 'null', NULL, NULL::text), pg_temp.finish('responses', 'empty', NULL, ''::text),
       pg_temp.finish('responses', 'word', NULL, 'null'::text), pg_temp.finish('responses', 'bytes', NULL, '\x00ff00'::bytea),
       pg_temp.finish('responses', 'no bytes', NULL, ''::bytea), pg_temp.finish('responses', 'domain', NULL, '\x01'::pg_temp.blob),
       pg_temp.finish('responses', 'json', NULL, '{"b":1,  "a":2}'::json), pg_temp.finish('responses', 'number', NULL, 1.50),
       pg_temp.finish('responses', 'boolean', NULL, true), pg_temp.finish('responses', 'row', NULL, ROW(1, 'a b')),
       pg_temp.finish('responses', 'array', NULL, ARRAY[1, 2]), pg_temp.finish('responses', 'varchar', NULL, 'é '::varchar);
SELECT key, response, response_bytes FROM idem.requests, idem_lookup(scope, key) WHERE scope = 'responses' ORDER BY key;

-- a stored response does not depend on the row that it was read from
CREATE TEMP TABLE documents AS SELECT string_agg(md5(g::text), '') AS body FROM generate_series(1, 5000) g;
SELECT md5(body), pg_temp.finish('responses', 'toasted', NULL, body) FROM documents;
DROP TABLE documents;
SELECT md5(response) FROM idem_lookup('responses', 'toasted');

-- a rollback leaves no trace
BEGIN;
SELECT outcome, attempt FROM idem_claim('requests', 'rolled back');
SELECT idem_complete('requests', 'rolled back');
ROLLBACK;
BEGIN;
SELECT outcome, attempt FROM idem_claim('requests', 'rolled back');
ROLLBACK;
SELECT outcome FROM idem_lookup('requests', 'rolled back');

-- (f()).* runs the function once
BEGIN;
SELECT (idem_claim('requests', 'star')).*;
ROLLBACK;

-- a request writes one row, once, and holds no lock afterwards; a claim alone writes nothing
BEGIN;
SELECT n_tup_ins AS inserted, n_tup_upd AS updated FROM pg_stat_xact_all_tables WHERE relid = 'idem.record'::regclass \gset
SELECT outcome FROM idem_claim('requests', 'one row');
SELECT pg_current_xact_id_if_assigned();
SELECT idem_complete('requests', 'one row');
SELECT n_tup_ins - :inserted AS inserted, n_tup_upd - :updated AS updated FROM pg_stat_xact_all_tables WHERE relid = 'idem.record'::regclass;
SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();
COMMIT;

-- a replay takes no transaction id and keeps no lock
BEGIN;
SELECT outcome FROM idem_claim('requests', 'one row');
SELECT outcome FROM idem_claim('requests', 'one row', '1');
SELECT pg_current_xact_id_if_assigned(), count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();
COMMIT;

-- a read-only transaction can replay, but not claim
BEGIN READ ONLY;
SELECT outcome FROM idem_claim('requests', 'one row');
SELECT idem_once('requests', 'one row');
SELECT outcome FROM idem_claim('requests', 'new');
\echo :LAST_ERROR_SQLSTATE
ROLLBACK;

-- expiry is decided on read, by the wall clock
BEGIN;
SELECT outcome FROM idem_claim('requests', 'brief', '1', ttl => '1 ms');
SELECT idem_complete('requests', 'brief', 'first');
SELECT FROM pg_sleep(0.01);
SELECT outcome FROM idem_lookup('requests', 'brief');
SELECT outcome, attempt, response FROM idem_claim('requests', 'brief', '2');
SELECT idem_complete('requests', 'brief', 'second');
COMMIT;
SELECT outcome, response FROM idem_claim('requests', 'brief', '2');

-- a day is 24 hours in any time zone, and mixed intervals count as extract(epoch) does
SET timezone = 'Europe/Berlin';
SELECT idem_once('ttl', 'half a year', '182 days'), idem_once('ttl', 'mixed', '1 month -29 days'),
       idem_once('ttl', 'forever', idem_forever()), idem_once('ttl', 'longer', '178000000 years');
SELECT key, CASE WHEN isfinite(expires_at) THEN extract(epoch FROM expires_at - updated_at)::bigint / 3600 END AS hours
FROM idem.requests WHERE scope = 'ttl' ORDER BY key;
RESET timezone;

-- forget
SELECT idem_forget('requests', 'a'), idem_forget('requests', 'never');
BEGIN;
SELECT outcome, attempt FROM idem_claim('requests', 'a', '"another"');
SELECT idem_forget('requests', 'a');
COMMIT;
SELECT outcome FROM idem_lookup('requests', 'a');
