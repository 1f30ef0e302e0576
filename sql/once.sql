\pset null NULL
\pset format unaligned
SELECT idem_once('once', 'a');
SELECT idem_once('once', 'a');
SELECT outcome, response FROM idem_claim('once', 'a');
BEGIN;
SELECT idem_once('once', 'b');
SELECT idem_once('once', 'b');
ROLLBACK;
SELECT idem_once('once', 'b');

-- one answer in a statement, however many rows and partitions
CREATE TEMP TABLE stock (id int, n int) PARTITION BY HASH (id);
CREATE TEMP TABLE stock0 PARTITION OF stock FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TEMP TABLE stock1 PARTITION OF stock FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO stock SELECT g, 0 FROM generate_series(1, 10) g;
PREPARE restock (text, int) AS UPDATE stock SET n = n + 1 WHERE idem_once('once', $1) AND id <= $2;
EXECUTE restock('c', 10);
EXECUTE restock('c', 10);
SELECT sum(n) FROM stock;
-- and no key is spent if no row matches
EXECUTE restock('d', 0);
SELECT outcome FROM idem_lookup('once', 'd');

-- each statement of a function, and each turn of a loop, is a statement of its own
DO $$
BEGIN
  FOR i IN 1..2 LOOP
    RAISE NOTICE 'loop: %', idem_once('once', 'e');
  END LOOP;
  FOR i IN 1..2 LOOP
    RAISE NOTICE 'across commits: %', idem_once('once', 'f');
    COMMIT;
  END LOOP;
  FOR i IN 1..2 LOOP
    BEGIN
      RAISE NOTICE 'rolled back: %', idem_once('once', 'g');
      RAISE division_by_zero;
    EXCEPTION WHEN division_by_zero THEN
    END;
  END LOOP;
END $$;
CREATE FUNCTION pg_temp.is_new(key text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RETURN idem_once('once', key); END $$;
SELECT key, pg_temp.is_new(key) FROM unnest('{h, h, i}'::text[]) key;

-- keys from columns
SELECT count(*) FROM stock WHERE idem_once('once', id::text);
\set VERBOSITY sqlstate
SELECT count(*) FROM stock, LATERAL idem_once('once', 'k' || id);
SELECT (SELECT idem_once(id::text, 'k')) FROM stock;
SELECT idem_once('once', max(id)::text) FROM stock;
\set VERBOSITY default

-- a claim in the way
BEGIN;
SELECT outcome FROM idem_claim('once', 'j');
SELECT idem_once('once', 'j');
ROLLBACK;
SELECT outcome FROM idem_claim('once', 'j');
SELECT idem_release('once', 'j', 1);
SELECT idem_once('once', 'j');

-- batches: the new keys, each once, in the order given
SELECT idem_once_each('once', '{z, a, y, z, x, b}');
SELECT idem_once_each('once', '{x, w}') LIMIT 5;
SELECT idem_once_each('once', '{}');
SELECT id FROM stock WHERE id::text IN (SELECT idem_once_each('once', ARRAY(SELECT id::text FROM stock WHERE id < 3))) ORDER BY id;
-- a plan that asks again for each row gets the same answer
SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off; SET enable_hashagg = off; SET enable_sort = off;
SELECT count(*) FROM stock WHERE id::text IN (SELECT idem_once_each('rescan', ARRAY(SELECT id::text FROM stock)));
SELECT count(*) FROM stock WHERE id < 0 OR id::text IN (SELECT idem_once_each('partitions', ARRAY(SELECT id::text FROM stock)));
SELECT count(*) FROM stock WHERE id::text IN (SELECT idem_once_each('aggregate', array_agg(id::text ORDER BY random())) FROM stock);
-- a batch for each row is asked each time
SELECT fresh FROM unnest('{t, t, u}'::text[]) key, idem_once_each('once', ARRAY[key]) fresh;
SELECT fresh FROM unnest('{p, p, q}'::text[]) key, LATERAL (SELECT * FROM (SELECT * FROM idem_once_each('once', ARRAY[key]) fresh) a) b;
SELECT idem_once_each('once', ARRAY[key]) FROM unnest('{r, r, s}'::text[]) key;
WITH fresh AS (SELECT idem_once_each('tenant' || id % 2, array_agg(id::text)) AS key FROM stock GROUP BY id % 2)
SELECT count(*) FROM stock WHERE id::text IN (TABLE fresh);
RESET ALL;
-- so it is refused wherever a plan could ask twice for one row
SELECT count(*) FROM stock WHERE id::text IN (SELECT idem_once_each('group', array_agg(id::text)) FROM stock GROUP BY n);
\set VERBOSITY sqlstate
SELECT FROM stock, (SELECT idem_once_each('joined', ARRAY[id::text]) FROM stock) fresh;
SELECT FROM (SELECT array_agg(id::text) AS keys FROM stock) batch, idem_once_each('lateral', keys) key JOIN stock ON id::text = key;
UPDATE stock SET n = 0 WHERE EXISTS (SELECT idem_once_each('recheck', ARRAY[id::text]));
SELECT (SELECT idem_once_each('correlated', array_agg(b.id::text)) FROM stock b WHERE b.id = a.id) FROM stock a;
SELECT (WITH fresh AS (SELECT idem_once_each('correlated', ARRAY[id::text])) TABLE fresh) FROM stock;

-- a rule would spend the key before the statement itself runs
CREATE TEMP TABLE audited AS SELECT 0 AS n;
CREATE RULE audit AS ON UPDATE TO audited DO ALSO INSERT INTO stock VALUES (0, NEW.n);
UPDATE audited SET n = 1 WHERE idem_once('once', 'ruled');
UPDATE audited SET n = 1 WHERE 'ruled' IN (SELECT idem_once_each('once', '{ruled}'));

-- each cursor is a statement of its own
BEGIN;
DECLARE one CURSOR FOR SELECT idem_once('once', 'cursor');
DECLARE other CURSOR FOR SELECT idem_once('once', 'cursor');
FETCH one;
FETCH other;
COMMIT;

-- a cursor whose answer was rolled back spends the key again
BEGIN;
DECLARE twice CURSOR FOR SELECT idem_once('once', 'undone') FROM generate_series(1, 2);
SAVEPOINT first;
FETCH twice;
ROLLBACK TO first;
FETCH twice;
COMMIT;
SELECT idem_once('once', 'undone');

-- a batch longer than one write, of new, repeated, finished and expired keys
SELECT count(*) FROM idem_once_each('long', ARRAY(SELECT g::text FROM generate_series(1, 100, 3) g));
SELECT count(*) FROM idem_once_each('long', ARRAY(SELECT g::text FROM generate_series(2, 100, 3) g), '1 microsecond');
BEGIN;
SELECT count(*), bool_and(key::int % 3 <> 1)
FROM idem_once_each('long', ARRAY(SELECT (1 + g % 100)::text FROM generate_series(1, 200) g)) key;
SELECT count(*) AS kept_locks FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid();
COMMIT;
SELECT attempt, count(*) FROM idem.requests WHERE scope = 'long' GROUP BY attempt ORDER BY attempt;
SELECT count(*) FROM idem_once_each('long', ARRAY(SELECT g::text FROM generate_series(1, 100) g));

SELECT idem_once_each('once', '{v, NULL}');
SELECT idem_once_each('once', '{v, ""}');
SELECT idem_once_each('once', NULL);
SELECT idem_once('once', 'v');
