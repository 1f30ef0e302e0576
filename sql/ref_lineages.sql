\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE FUNCTION pay(tbl regclass, key jsonb, ref text, delta numeric DEFAULT 1) RETURNS text LANGUAGE sql
  RETURN (SELECT concat_ws(' ', outcome, data ->> 'n') FROM idem_adjust(tbl, key, 'n', delta, ref, or_fail => false));

-- A ref stays spent under a new key, even once the old one is no longer unique or has a null.
CREATE TABLE purse (id int NOT NULL, code text UNIQUE, n int DEFAULT 0, state text DEFAULT 'on');
SELECT idem_machine_define('purse', 'state', '{"on": ["off"], "off": ["on"]}');
INSERT INTO purse VALUES (1, 'x'), (2, NULL);
SELECT pay('purse', '{"code": "x"}', 'a');
SELECT outcome FROM idem_transition('purse', '{"code": "x"}', 'off', ref => 't');
UPDATE purse SET state = 'on' WHERE id = 1;
ALTER TABLE purse ADD PRIMARY KEY (id), DROP CONSTRAINT purse_code_key;
ALTER TABLE purse RENAME code TO label;
BEGIN READ ONLY;
SELECT outcome FROM idem_get('purse', '{"id": 1}');
SELECT pay('purse', '{"id": 1}', 'a');
ROLLBACK;
SELECT pay('purse', '{"id": 1}', 'a'), pay('purse', '{"id": 1}', 'a', 2), pay('purse', '{"id": 1}', 'b');
SELECT pay('purse', '{"id": 2}', 'a'), pay('purse', '{"id": 2}', 'a');
SELECT outcome FROM idem_transition('purse', '{"id": 1}', 'off', ref => 't');

-- What a dump writes and a restore reads.
UPDATE idem.column_id SET col = col::text::idem.column_pointer, key = key::text::idem.column_pointer[];
\c
SELECT pay('purse', '{"id": 1}', 'a'), pay('purse', '{"id": 1}', 'b'), idem_forget_lost_refs('purse');

-- Without the old key's column, calls are refused until the owner gives its refs up.
ALTER TABLE purse DROP label, ADD label text;
SELECT pay('purse', '{"id": 1}', 'a');
CREATE ROLE regress_stranger;
SET ROLE regress_stranger;
SELECT idem_forget_lost_refs('purse');
RESET ROLE;
SELECT idem_forget_lost_refs('purse');
SELECT pay('purse', '{"id": 1}', 'b'), pay('purse', '{"id": 1}', 'c');

-- Attached tables bring their refs, for their own rows only. A rollback loses nothing.
CREATE TABLE east (id int PRIMARY KEY, region text NOT NULL, n int DEFAULT 0);
CREATE TABLE west (n int DEFAULT 0, region text NOT NULL, id int PRIMARY KEY);
INSERT INTO east (id, region) VALUES (7, 'e');
INSERT INTO west (id, region) VALUES (7, 'w');
SELECT pay('east', '{"id": 7}', 'a'), pay('west', '{"id": 7}', 'b');
CREATE TABLE world (id int NOT NULL, region text NOT NULL, n int DEFAULT 0, UNIQUE (region, id)) PARTITION BY LIST (region);
CREATE TABLE rest PARTITION OF world DEFAULT PARTITION BY LIST (region);
ALTER TABLE world ATTACH PARTITION east FOR VALUES IN ('e');
BEGIN;
SELECT pay('world', '{"id": 7, "region": "e"}', 'c');
ROLLBACK;
SELECT pay('world', '{"id": 7, "region": "e"}', 'a'), pay('east', '{"id": 7}', 'a');
SELECT pay('east', '{"id": 7}', 'c'), pay('world', '{"id": 7, "region": "e"}', 'c');
ALTER TABLE rest ATTACH PARTITION west FOR VALUES IN ('w');
SELECT pay('world', '{"id": 7, "region": "w"}', 'b'), pay('world', '{"id": 7, "region": "w"}', 'a');
SELECT pay('east', '{"id": 7}', 'b');

-- Detached ones take theirs along, and bring back those spent meanwhile.
CREATE TABLE north PARTITION OF rest FOR VALUES IN ('n');
INSERT INTO world VALUES (7, 'n');
SELECT pay('world', '{"id": 7, "region": "n"}', 'a');
ALTER TABLE rest DETACH PARTITION north;
ALTER TABLE world DETACH PARTITION east;
SELECT pay('east', '{"id": 7}', 'a'), pay('east', '{"id": 7}', 'c'), pay('east', '{"id": 7}', 'd');
ALTER TABLE world ATTACH PARTITION east FOR VALUES IN ('e');
SELECT pay('world', '{"id": 7, "region": "e"}', 'd');
DROP TABLE world;
SELECT pay('north', '{"id": 7, "region": "n"}', 'a');

-- A key may take a type that spells its values as before. Any other is refused like a lost column.
CREATE TYPE pocket AS ENUM ('cash', 'card');
CREATE TABLE seats (id int, day timestamp, kind pocket, n int DEFAULT 0, PRIMARY KEY (id, day, kind));
INSERT INTO seats VALUES (1, '2027-02-01', 'cash');
\set seat '''{"id": 1, "day": "2027-02-01", "kind": "cash"}'''
SELECT pay('seats', :seat, 'a');
ALTER TABLE seats ALTER id TYPE bigint;
SELECT pay('seats', :seat, 'a');
ALTER TABLE seats ALTER id TYPE text;
ALTER TYPE pocket ADD VALUE 'bonus';
SELECT pay('seats', :seat, 'a');
ALTER TYPE pocket RENAME VALUE 'bonus' TO 'gift';
ALTER TYPE pocket ADD VALUE 'bonus';
SELECT pay('seats', :seat, 'a');
-- Rows that are spelled as before keep their refs, also under an id that a restore has brought.
UPDATE idem.column_id SET id = 255 WHERE col::text = 'public.seats.n';
SELECT idem_forget_lost_refs('seats'), idem_forget_lost_refs('seats');
SELECT DISTINCT id, spellings FROM idem.column_id WHERE col::text = 'public.seats.n';
SELECT pay('seats', :seat, 'b');
ALTER TABLE seats ALTER day TYPE timestamptz;
SELECT pay('seats', :seat, 'b');
ALTER TABLE seats ALTER day TYPE timestamp;
SELECT pay('seats', :seat, 'b');
CREATE TABLE prices (id int PRIMARY KEY, n int DEFAULT 0);
CREATE TABLE wallets (id pocket[] PRIMARY KEY, n int DEFAULT 0);
INSERT INTO prices VALUES (1);
INSERT INTO wallets VALUES ('{card}');
SELECT pay('prices', '{"id": 1}', 'a'), pay('wallets', '{"id": ["card"]}', 'a');
ALTER TABLE prices ALTER id TYPE numeric(5, 2);
SELECT pay('prices', '{"id": 1}', 'a');
ALTER TABLE prices ALTER id TYPE text;
SELECT pay('prices', '{"id": "1.00"}', 'a');
ALTER TYPE pocket RENAME VALUE 'card' TO 'plastic';
SELECT pay('wallets', '{"id": ["plastic"]}', 'a');

DROP TABLE purse, north, seats, prices, wallets;
DROP TYPE pocket;
DROP FUNCTION pay;
DROP ROLE regress_stranger;
TRUNCATE idem.record, idem.column_id;
