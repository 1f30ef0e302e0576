\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TABLE items (id int PRIMARY KEY, sku varchar(5) UNIQUE, price numeric(6, 2), shelf int);
INSERT INTO items VALUES (1, 'a', 1, 1), (2, 'b', 2, 1), (3, 'c', 3, 1), (4, 'd', 4, 2);

-- Versions rise with every writer.
SELECT * FROM idem_update('items', '{"id": 1}', 1, '{}');
SELECT idem_version_enable('items'), idem_version_enable('items');
SELECT * FROM idem_update('items', '{"id": 1}', 1, '{"price": 9.995, "shelf": null}');
SELECT * FROM idem_update('items', '{"id": "1"}', 1, '{"price": 5}');
SELECT * FROM idem_update('items', '{"sku": "a"}', 1, '{"price": 5}', or_fail => false);
SELECT * FROM idem_update('items', '{"id": 9}', 1, '{"price": 5}', or_fail => false);
UPDATE items SET price = price + 1;
SELECT outcome, version FROM idem_update('items', '{"id": 2}', 1, '{}', or_fail => false);
UPDATE items SET version = version + 1 WHERE id = 2 AND version = 2 RETURNING version;
SELECT outcome, version FROM idem_update('items', '{"id": 2.0, "shelf": 1}', 3, '{}');
-- A read takes no lock that an index build would hold up.
BEGIN;
SELECT * FROM idem_get('items', '{"sku": "b"}');
SELECT mode FROM pg_locks WHERE relation = 'items'::regclass AND pid = pg_backend_pid();
COMMIT;
ALTER TABLE items DROP version;
ALTER TABLE items ALTER version TYPE int;

-- Bad input.
SELECT idem_update('items', '{}', 1, '{}');
\set VERBOSITY sqlstate
SELECT idem_update('items', '{"shelf": 1}', 1, '{}');
SELECT idem_update('items', '{"id": null}', 1, '{}');
SELECT idem_update('items', '[1]', 1, '{}');
SELECT idem_update('items', '{"id": 1.4}', 3, '{}');
SELECT idem_update('items', '{"id": 1}', NULL, '{}');
SELECT idem_update('items', '{"id": 1}', 3, '{"nope": 1}');
SELECT idem_update('items', '{"id": 1}', 3, '{"sku": "too long"}');
SELECT idem_update('items', '{"id": 1}', 3, '{"version": 9}');
SELECT idem_update('pg_tables', '{"id": 1}', 3, '{}');
SET session_replication_role = replica;
SELECT idem_update('items', '{"id": 1}', 3, '{}');
RESET session_replication_role;

-- Insert or get.
SELECT * FROM idem_insert('items', '{"id": 5, "price": 1.005}');
SELECT outcome FROM idem_insert('items', '{"id": 5, "price": 1.005, "shelf": null}');
SELECT * FROM idem_insert('items', '{"id": 5, "price": 2}', or_fail => false);
SELECT outcome FROM idem_insert('items', '{"id": 5, "price": 2}', compare => '{}');
SELECT idem_insert('items', '{"id": 6, "sku": "a"}');
SELECT idem_insert('items', '{"id": 6, "sku": "a"}', '{id}');
SELECT idem_insert('items', '{"sku": null}');
SELECT outcome, data -> 'id' FROM idem_insert('items', '{"id": 6, "sku": "a"}', '{sku}', '{sku}');

-- Lock and delete.
SELECT outcome FROM idem_lock_row('items', '{"id": 1}', '{"sku": "a", "shelf": null}');
SELECT outcome FROM idem_lock_row('items', '{"id": 1}', '{"sku": "b"}', or_fail => false);
SELECT outcome FROM idem_delete('items', '{"id": 1}', 1, or_fail => false);
SELECT outcome FROM idem_delete('items', '{"id": 1}', 3);
SELECT * FROM idem_delete('items', '{"id": 1}', 3);
SELECT idem_delete('items', '{"shelf": 1}');
SELECT idem_delete('items', '{}', max_rows => 9);
UPDATE items SET shelf = 1;
SELECT idem_delete('items', '{"shelf": 1}', max_rows => 3);
SELECT outcome, data -> 'id' FROM idem_delete('items', '{"shelf": 1}', max_rows => 4) ORDER BY 2;
SELECT outcome FROM idem_delete('items', '{"shelf": 1}', max_rows => 4);

-- Adopting a column with nulls, and one at its maximum.
CREATE TABLE old (id int PRIMARY KEY, rev int);
INSERT INTO old VALUES (1, NULL), (2, 2147483647);
SELECT idem_version_enable('old', 'rev');
INSERT INTO old VALUES (3, NULL);
SELECT id, rev, (idem_update('old', jsonb_build_object('id', id), rev, '{}')).version FROM old ORDER BY id;
SELECT idem_version_disable('old'), idem_version_disable('old');
SELECT count(*) FROM pg_trigger WHERE tgrelid = 'old'::regclass;

-- Names and values stay data, through renames, for every kind of type.
CREATE TYPE mood AS ENUM ('sad', 'it''s ok');
CREATE DOMAIN moody AS mood NOT NULL;
CREATE TYPE pair AS (a int, b text);
CREATE TABLE "Ünï; ""x" ("k'1" moody, "$2" char(3), gone int, tags text[], p pair, j json, b jsonb, at point,
  raw bytea, day date, f float8, n numeric, t text, twice int GENERATED ALWAYS AS (2 * length(t)) STORED,
  PRIMARY KEY ("k'1", "$2"));
ALTER TABLE "Ünï; ""x" DROP gone;
SELECT idem_version_enable('"Ünï; ""x"', 'v"; --');
SELECT $${"k'1": "it's ok", "$2": "ab", "tags": ["a,b", null], "p": {"a": 1, "b": "'"}, "j": {"a": [1]},
  "b": "text", "at": "(1,2)", "raw": "\\x00ff", "day": "2020-02-29", "f": 0.1, "n": "NaN",
  "t": "'); DROP TABLE items; --"}$$ AS fields \gset
SELECT outcome FROM idem_insert('"Ünï; ""x"', :'fields');
SELECT outcome, data = (SELECT to_jsonb(x) FROM "Ünï; ""x" x) FROM idem_insert('"Ünï; ""x"', :'fields');
SELECT idem_get('"Ünï; ""x"', $${"$2": "ab"}$$);
ALTER TABLE "Ünï; ""x" RENAME TO odd;
ALTER TABLE odd RENAME "v""; --" TO v;
ALTER TABLE odd ADD later int;
ALTER TYPE mood RENAME TO feeling;
SELECT * FROM idem_update('odd', $${"k'1": "it's ok", "$2": "ab"}$$, 1, '{"later": 1}');

-- Operators earlier on the search_path change nothing.
CREATE SCHEMA shadow;
CREATE FUNCTION shadow.yes(int, int) RETURNS boolean LANGUAGE sql RETURN true;
CREATE OPERATOR shadow.= (LEFTARG = int, RIGHTARG = int, FUNCTION = shadow.yes);
INSERT INTO items (id) VALUES (1), (2);
SET search_path = shadow, pg_catalog, public;
SELECT outcome FROM idem_update('items', '{"id": 9}', 1, '{}', or_fail => false);
SELECT outcome FROM idem_lock_row('items', '{"id": 1}', '{"id": 2}', or_fail => false);
RESET search_path;

-- Column privileges and row security hold, and only refs need a level.
CREATE ROLE regress_clerk;
GRANT SELECT (id, shelf, version), UPDATE (shelf) ON items TO regress_clerk;
ALTER TABLE items ENABLE ROW LEVEL SECURITY;
INSERT INTO items (id) VALUES (3);
CREATE POLICY reads ON items FOR SELECT USING (id < 3);
CREATE POLICY writes ON items FOR UPDATE USING (id = 1);
SET ROLE regress_clerk;
SELECT * FROM idem_update('items', '{"id": 1}', 1, '{"shelf": 7}');
SELECT * FROM idem_update('items', '{"id": 3}', 1, '{"shelf": 7}', or_fail => false);
SELECT idem_update('items', '{"id": 2}', 1, '{"shelf": 7}');
SELECT idem_update('items', '{"id": 1}', 2, '{"price": 0}');
SELECT idem_lock_row('items', '{"id": 1}', '{"price": 0}');
SELECT idem_delete('items', '{"id": 1}');
SELECT idem_adjust('items', '{"id": 1}', 'shelf', 1, 'r');
SELECT idem_get('old', '{"id": 1}');
SELECT idem_version_disable('items');
RESET ROLE;

-- A trigger that swallows the write is an error, not an outcome.
CREATE FUNCTION swallow() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER swallow BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION swallow();
SELECT idem_update('items', '{"id": 1}', 2, '{}', or_fail => false);

-- A number is an amount wherever money is nested, and other members stay as they are.
CREATE TYPE priced AS (amounts money[], note text, extra jsonb);
CREATE TABLE tills (id int PRIMARY KEY, grid money[], lines priced[]);
SELECT outcome FROM idem_insert('tills',
  '{"id": 1, "grid": [[1.5], [null]], "lines": [{"amounts": [-1234.5], "note": 1.5, "extra": {"a": [1.5]}}]}');
SELECT grid::numeric[], (lines[1]).amounts::numeric[], (lines[1]).note, (lines[1]).extra FROM tills;
DROP TABLE tills;
DROP TYPE priced;

-- The number of kept plans is bounded.
DO $$ BEGIN
  EXECUTE (SELECT 'CREATE TABLE wide (id int PRIMARY KEY' || string_agg(format(', c%s int', i), '') || ')'
           FROM generate_series(1, 40) i);
END $$;
SELECT count(*) FROM generate_series(1, 40) a, generate_series(1, 40) b,
  idem_insert('wide', jsonb_build_object('id', a * 100 + b, 'c' || a, 1, 'c' || b, 1));
SELECT count(*) BETWEEN 256 AND 512 FROM pg_backend_memory_contexts
WHERE name = 'CachedPlanSource' AND ident LIKE 'INSERT INTO public.wide%';

SET client_min_messages = warning;
DROP TABLE items, old, odd, wide;
DROP SCHEMA shadow CASCADE;
DROP TYPE feeling, pair CASCADE;
DROP FUNCTION swallow;
DROP ROLE regress_clerk;
SELECT count(*) FROM idem.table_settings;

-- a plain read takes no transaction id, so its commit has nothing to flush
CREATE TEMP TABLE only_read AS SELECT 1 AS id;
ALTER TABLE only_read ADD PRIMARY KEY (id);
BEGIN;
SELECT outcome FROM idem_get('only_read', '{"id": 1}');
SELECT pg_current_xact_id_if_assigned() IS NULL AS wrote_nothing;
COMMIT;

-- A repeated insert leaves nothing of what its BEFORE triggers and defaults did, and cannot fail by them.
CREATE TABLE account (balance int CHECK (balance >= 0), last_number int);
INSERT INTO account VALUES (100, 0);
CREATE FUNCTION post() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN UPDATE account SET balance = balance + NEW.amount; RETURN NEW; END $$;
CREATE FUNCTION next_number() RETURNS int LANGUAGE sql AS
  $$ UPDATE account SET last_number = last_number + 1 RETURNING last_number $$;
CREATE TABLE ledger (ref text PRIMARY KEY, amount int) PARTITION BY LIST (ref);
CREATE TABLE ledger_rest PARTITION OF ledger DEFAULT;
CREATE TABLE invoices (ref text PRIMARY KEY, number text DEFAULT 'no. ' || next_number());
SELECT outcome FROM idem_insert('ledger', '{"ref": "before the trigger"}');
CREATE TRIGGER post BEFORE INSERT ON ledger_rest FOR EACH ROW EXECUTE FUNCTION post();
SELECT outcome FROM unnest('{-70, -70, -5}'::int[]) amount,
  idem_insert('ledger', jsonb_build_object('ref', 'a', 'amount', amount), or_fail => false);
SELECT outcome FROM idem_insert('ledger', '{"ref": "b", "amount": -70}');
SELECT outcome, data FROM unnest('{a, a, b}'::text[]) ref, idem_insert('invoices', jsonb_build_object('ref', ref));
TABLE account;
DROP TABLE account, ledger, invoices;
DROP FUNCTION post, next_number;

-- Values inside arrays and composites are read as those of columns are.
CREATE TYPE price AS (cents int, extra jsonb);
CREATE DOMAIN known_price AS price;
CREATE TABLE offers (id int PRIMARY KEY, price price, prices known_price[], sizes int[]);
SELECT * FROM idem_insert('offers', '{"id": 1, "price": {"cents": 5.0, "extra": {"any": 1.0}}, "sizes": [[7.0]]}');
SELECT * FROM idem_insert('offers', '{"id": 2, "price": {"amount": 5}}');
SELECT * FROM idem_insert('offers', '{"id": 2, "prices": [{"Cents": 5}]}');
SELECT * FROM idem_insert('offers', '{"id": 2, "sizes": [7.5]}');
DROP TABLE offers;
DROP DOMAIN known_price;
DROP TYPE price;
