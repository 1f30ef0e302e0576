\pset tuples_only on
\pset format unaligned
CREATE TABLE stock (id int PRIMARY KEY, sku text UNIQUE, n int, cash numeric(8, 2), ratio float8);
INSERT INTO stock VALUES (7, 'tea', 5, 1, 1), (8, 'pot', 5, NULL, 1);
CREATE FUNCTION move(tbl regclass, key jsonb, col name, delta numeric, ref text) RETURNS text LANGUAGE sql
  RETURN (SELECT concat_ws(' ', outcome, data ->> col) FROM idem_adjust(tbl, key, col, delta, ref, or_fail => false));

-- A ref is spent once for a row and column, however the row is named.
SELECT move('stock', '{"id": 7}', 'n', -2, 'a');
SELECT move('stock', '{"id": "07"}', 'n', -2.0, 'a'), move('stock', '{"sku": "tea"}', 'n', -2, 'a');
SELECT move('stock', '{"id": 7}', 'n', -1, 'a'), move('stock', '{"id": 9}', 'n', -1, 'a');
SELECT move('stock', '{"id": 8}', 'n', -2, 'a'), move('stock', '{"id": 7}', 'cash', 0.25, 'a');

-- Bounds. A refusal, a rollback and an expiry all leave the ref unspent.
SELECT idem_adjust('stock', '{"id": 7}', 'n', -4, 'b');
SELECT move('stock', '{"id": 7}', 'n', -4, 'b'), move('stock', '{"id": 7}', 'n', -3, 'b');
SELECT outcome FROM idem_adjust('stock', '{"id": 7}', 'n', 3, 'c', max => 2, or_fail => false);
SELECT outcome FROM idem_adjust('stock', '{"id": 7}', 'n', 1, 'c', min => 5);
SELECT data -> 'n' FROM idem_adjust('stock', '{"id": 7}', 'n', -3, 'd', min => NULL, max => -9);
BEGIN;
SELECT move('stock', '{"id": 7}', 'n', 2, 'e');
ROLLBACK;
SELECT outcome FROM idem_adjust('stock', '{"id": 7}', 'n', 2, 'e', ttl => '1 microsecond');
SELECT move('stock', '{"id": 7}', 'n', 2, 'e');

\set VERBOSITY sqlstate
SELECT move('stock', '{"id": 7}', 'n', 0.5, 'f');
SELECT move('stock', '{"id": 7}', 'cash', 0.001, 'f');
SELECT move('stock', '{"id": 7}', 'cash', 'NaN', 'f');
SELECT move('stock', '{"id": 7}', 'n', 1e10, 'f');
SELECT move('stock', '{"id": 7}', 'ratio', 1, 'f');
SELECT move('stock', '{"id": 7}', 'id', 1, 'f');
SELECT move('stock', '{"id": 8}', 'cash', 1, 'f');
SELECT move('stock', '{"id": 7}', 'n', 1, NULL);

-- It outlasts renames and a wider key, and no other table of the same name gets it.
CREATE SCHEMA moved;
ALTER TABLE stock RENAME n TO amount;
ALTER TABLE stock ALTER id TYPE bigint;
ALTER TABLE stock SET SCHEMA moved;
CREATE TABLE stock (id int PRIMARY KEY, n int);
INSERT INTO stock VALUES (7, 5);
SELECT move('moved.stock', '{"id": 7}', 'amount', -2, 'a'), move('stock', '{"id": 7}', 'n', -2, 'a');
DROP TABLE stock;
CREATE TABLE stock (id int PRIMARY KEY, n int);
INSERT INTO stock VALUES (7, 5);
SELECT move('stock', '{"id": 7}', 'n', -2, 'a');

-- Nor does it depend on the session's settings, or on naming the partition.
CREATE TABLE days (at timestamptz, a text, b text, n int, PRIMARY KEY (at, a, b)) PARTITION BY RANGE (at);
CREATE TABLE all_days (n int, b text NOT NULL, a text NOT NULL, at timestamptz NOT NULL);
ALTER TABLE days ATTACH PARTITION all_days DEFAULT;
INSERT INTO days VALUES ('2020-01-01Z', 'x,', 'y', 0), ('2020-01-01Z', 'x', ',y', 0);
SELECT move('days', '{"at": "2020-01-01Z", "a": "x,", "b": "y"}', 'n', 1, 'a');
SET TimeZone = 'Asia/Tokyo';
SELECT move('all_days', '{"at": "2020-01-01 09:00", "a": "x,", "b": "y"}', 'n', 1, 'a');
SELECT move('days', '{"at": "2020-01-01Z", "a": "x", "b": ",y"}', 'n', 1, 'a');

SELECT idem_soft_delete_enable('stock');
SELECT outcome FROM idem_delete('stock', '{"id": 7}');
SELECT move('stock', '{"id": 7}', 'n', -2, 'a'), move('stock', '{"id": 7}', 'n', -2, 'b');

-- NaN would pass any min.
CREATE TABLE broken (id int PRIMARY KEY, n numeric);
INSERT INTO broken VALUES (1, 'NaN');
SELECT outcome FROM idem_adjust('broken', '{"id": 1}', 'n', -1000, 'a');

DROP TABLE stock, moved.stock, days, broken;
DROP SCHEMA moved;
DROP FUNCTION move;
TRUNCATE idem.record, idem.column_id;
