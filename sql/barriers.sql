SET idem.auto_purge = off;

-- An op's outcome, or the SQLSTATE that refuses it.
CREATE FUNCTION pass(gid text, op text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN idem_barrier(gid, 'b', op);
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;

CREATE FUNCTION outcomes(gid text, ops text[]) RETURNS text[] LANGUAGE sql
  RETURN ARRAY(SELECT pass(gid, op) FROM unnest(ops) op);

CREATE FUNCTION orderings(ops text[], length int) RETURNS SETOF text[] LANGUAGE sql AS $$
  WITH RECURSIVE grown (list) AS (
    SELECT '{}'::text[]
    UNION ALL
    SELECT list || op FROM grown, unnest(ops) op WHERE cardinality(list) < length)
  SELECT list FROM grown WHERE cardinality(list) = length
$$;

SELECT ops, outcomes('tcc' || ops::text, ops) FROM orderings('{try,confirm,cancel}', 3) ops ORDER BY ops;
SELECT ops, outcomes('saga' || ops::text, ops) FROM orderings('{action,compensate}', 3) ops ORDER BY ops;

-- In every ordering of six, what runs is a try and then the first decision after it, unless a
-- cancel came first.
SELECT count(*) AS orderings, count(*) FILTER (WHERE ran <> should_run) AS wrong
FROM orderings('{try,confirm,cancel}', 6) ops,
  LATERAL (SELECT coalesce(string_agg(op, ' ' ORDER BY n), '') AS ran
           FROM unnest(ops, outcomes('six' || ops::text, ops)) WITH ORDINALITY t (op, outcome, n)
           WHERE outcome = 'run') actual,
  LATERAL (SELECT coalesce(array_to_string(regexp_match(array_to_string(ops, ' '),
             '^(?:confirm )*(try)(?: try)*(?: (confirm|cancel))?'), ' '), '') AS should_run) model;

-- A step that fails rolls back, so it can run again, and there is nothing to undo.
BEGIN;
SELECT idem_barrier('g1', 'stock', 'try'), idem_barrier('g2', 'stock', 'try');
ROLLBACK;
SELECT idem_barrier('g1', 'stock', 'try'), idem_barrier('g2', 'stock', 'cancel');

-- Branches, transactions and requests do not meet.
SELECT idem_barrier('g1', 'money', 'try'), idem_barrier('g1s', 'tock', 'try'),
       idem_once('g1', 'step:stock');

-- Refusals.
SELECT idem_barrier('g3', 'stock', 'confirm');
SELECT idem_barrier('g2', 'stock', 'confirm');
SELECT idem_barrier('g1', 'stock', 'confirm');
SELECT idem_barrier('g1', 'stock', 'cancel');
SELECT idem_barrier('g1', 'money', 'compensate');
SELECT idem_barrier('g1', 'stock', 'commit');
SELECT idem_barrier(NULL, 'stock', 'try');
SELECT idem_barrier('g1', '', 'try');
SELECT idem_barrier('g1', 'stock', 'try', '0');
SELECT idem_barrier(repeat('g', 1024), repeat('b', 1024), 'try');
BEGIN READ ONLY;
SELECT idem_barrier('g4', 'stock', 'try');
ROLLBACK;

-- A branch is forgotten as a whole, after the longer ttl of its step and its decision.
SELECT idem_barrier('short step', 'b', 'try', '1 hour'), idem_barrier('short step', 'b', 'cancel', '2 hours'),
       idem_barrier('long step', 'b', 'try', '2 hours'), idem_barrier('long step', 'b', 'cancel', '1 hour');
SELECT scope, count(*), count(DISTINCT expires_at) AS expiries,
       round(extract(epoch FROM min(expires_at) - now()) / 3600) AS hours
FROM idem.record WHERE scope LIKE '% step' GROUP BY scope ORDER BY scope;
SELECT outcomes('short step', '{try,cancel}');
UPDATE idem.record SET expires_at = now() WHERE scope = 'short step';
SELECT outcomes('short step', '{try,confirm,cancel}');

CREATE ROLE regress_barrier_stranger;
SET ROLE regress_barrier_stranger;
SELECT pass('g5', 'try');
RESET ROLE;

DROP ROLE regress_barrier_stranger;
DROP FUNCTION outcomes, pass, orderings;
TRUNCATE idem.record;
