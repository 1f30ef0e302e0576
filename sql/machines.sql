\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TYPE phase AS ENUM ('pending', 'locked', 'paid', 'on "hold"', 'cancelled', 'shipped');
CREATE TABLE orders (id int PRIMARY KEY, state phase DEFAULT 'pending', note text, enabled boolean DEFAULT true);
INSERT INTO orders VALUES (1), (2), (3);
SELECT idem_machine_define('orders', 'state', '{"paid": ["shipped"]}');
\set VERBOSITY sqlstate
SELECT idem_machine_define('orders', 'state', '{"pending": "paid"}');
SELECT idem_machine_define('orders', 'state', '{"pending": [null]}');
SELECT idem_machine_define('orders', 'state', '{"pending": ["typo"]}');
SELECT idem_machine_define('orders', 'state', '{"pending": []}', '{paid}');
SELECT idem_machine_define('orders', 'state', '{"pending": []}', topic => 'no spaces');
SELECT idem_transition('orders', '{"id": 1}', 'paid');
\set VERBOSITY default
SELECT idem_machine_define('orders', 'state', '{"pending": ["locked", "cancelled"], "locked": ["paid", "pending"],
  "paid": ["shipped", "on \"hold\""]}', '{pending}') FROM generate_series(1, 2);
SELECT idem_machine_diagram('orders');
SELECT idem_version_enable('orders');

-- It binds every writer.
INSERT INTO orders VALUES (4, 'paid');
UPDATE orders SET state = 'paid';
UPDATE orders SET state = NULL;
INSERT INTO orders VALUES (3, 'cancelled') ON CONFLICT (id) DO UPDATE SET state = excluded.state;

SELECT * FROM idem_transition('orders', '{"id": 1}', 'locked', changes => '{"note": "x"}');
SELECT outcome FROM idem_transition('orders', '{"id": 1}', 'locked');
SELECT outcome FROM idem_transition('orders', '{"id": 1}', 'locked', 'pending', or_fail => false);
SELECT outcome FROM idem_transition('orders', '{"id": 1}', 'paid', version => 1, or_fail => false);
SELECT outcome FROM idem_transition('orders', '{"id": 1}', 'paid', 'locked', version => 2);
SELECT outcome FROM idem_transition('orders', '{"id": 1}', 'locked');
SELECT outcome FROM idem_transition('orders', '{"id": 3}', 'paid');
SELECT outcome FROM idem_transition('orders', '{"id": 2}', 'typo');
SELECT outcome FROM idem_transition('orders', '{"id": 9}', 'paid', or_fail => false);

-- A ref tells a late repeat from a new request on a two-way edge.
SELECT idem_machine_define('orders', 'enabled', '{"true": [false], "false": [true]}');
SELECT idem_transition('orders', '{"id": 2}', 'false');
SELECT outcome FROM (VALUES ('true', 'a'), ('false', 'b'), ('true', 'a'), ('true', 'c'), ('false', 'b')) r (state, ref),
  idem_transition('orders', '{"id": 2}', state, ref => ref, col => 'enabled');
ALTER TABLE orders DROP enabled;
SELECT idem_machine_drop('orders', 'enabled'), idem_machine_drop('orders'), idem_machine_drop('orders');
UPDATE orders SET state = 'shipped';
DROP TABLE orders;
DROP TYPE phase;

-- Events and redrives, on a table whose rows move between partitions.
CREATE FUNCTION announced() RETURNS SETOF text LANGUAGE sql AS $$
  SELECT concat_ws(' ', topic, key, payload)
  FROM (SELECT topic, key, payload, seq FROM idem.event UNION ALL
        SELECT topic, key, payload, 0 FROM idem.parked_event) e ORDER BY seq, payload $$;
CREATE TABLE jobs (id int, shard int, state text, PRIMARY KEY (id, shard)) PARTITION BY LIST (shard);
CREATE TABLE jobs_1 PARTITION OF jobs FOR VALUES IN (1);
CREATE TABLE jobs_2 (state text, shard int NOT NULL, id int NOT NULL);
ALTER TABLE jobs ATTACH PARTITION jobs_2 FOR VALUES IN (2);
INSERT INTO jobs VALUES (1, 1, 'sent'), (2, 1, 'new'), (3, 2, 'sent'), (4, 2, 'sent');
SELECT idem_machine_define('jobs', 'state', '{"new": ["sent"], "sent": ["done"]}', '{new}', 'changes');
SELECT idem_redrive_define('jobs', 'sent', '1 hour', 'stuck') FROM generate_series(1, 2);
SELECT announced();
UPDATE jobs SET shard = 2, state = 'done' WHERE id = 2;
UPDATE jobs SET shard = 2, state = 'sent' WHERE id = 2;
UPDATE jobs SET shard = 1 WHERE id = 3;
SELECT outcome FROM idem_transition('jobs', '{"id": 1, "shard": 1}', 'done');
DELETE FROM jobs WHERE id = 4;
SELECT announced();
CREATE VIEW waiting AS SELECT array_agg(payload::jsonb #> '{key,id}' ORDER BY payload) FROM idem.parked_event;
SELECT idem_soft_delete_enable('jobs');
SELECT outcome FROM idem_delete('jobs', '{"id": 2, "shard": 2}');
TABLE waiting;
SELECT outcome FROM idem_restore('jobs', '{"id": 2, "shard": 2}');
TRUNCATE jobs_1;
TABLE waiting;
ALTER TABLE jobs DETACH PARTITION jobs_2;
TABLE waiting;
ALTER TABLE jobs ATTACH PARTITION jobs_2 FOR VALUES IN (2);
CREATE TABLE jobs_3 PARTITION OF jobs FOR VALUES IN (3);
INSERT INTO jobs VALUES (5, 3, 'new'), (6, 1, 'new');
UPDATE jobs SET state = 'sent';
TABLE waiting;
TRUNCATE jobs_3;
DROP TABLE jobs_2;
TABLE waiting;
SELECT idem_redrive_drop('jobs', 'sent');
TABLE waiting;

-- It comes again under a new id, until the table is dropped.
SELECT idem_redrive_define('jobs', 'sent', '1 ms', 'stuck');
SELECT id AS first, receipt FROM idem_outbox_fetch('{stuck}', wait => '1 min') \gset
SELECT idem_outbox_ack(ARRAY[:receipt]);
SELECT id <> :'first', idem_outbox_ack(ARRAY[receipt]) FROM idem_outbox_fetch('{stuck}', wait => '1 min');
DROP TABLE jobs;
TABLE waiting;
SELECT count(*) FROM idem.event_schedule;

-- One that is cancelled while a relay has it does not stay behind as a dead event.
CREATE TABLE tasks (id int PRIMARY KEY, state text);
SELECT idem_machine_define('tasks', 'state', '{"sent": ["done"]}');
SELECT idem_redrive_define('tasks', 'sent', '1 ms', 'stuck');
INSERT INTO tasks VALUES (1, 'sent');
SELECT receipt FROM idem_outbox_fetch('{stuck}', wait => '1 min') \gset
UPDATE tasks SET state = 'done';
SELECT idem_outbox_nack(:receipt, 'gone', 'permanent');
TABLE waiting;
-- Nor does a retry revive one that died while it was being cancelled.
INSERT INTO tasks VALUES (2, 'sent');
SELECT idem_outbox_nack(receipt, 'gone', 'permanent') FROM idem_outbox_fetch('{stuck}', wait => '1 min');
DELETE FROM idem.event_schedule;
SELECT idem_outbox_retry(topic => 'stuck');
TABLE waiting;
DROP TABLE tasks;

-- A redrive follows a new key and new names, and keeps its pauses through any other change.
CREATE SCHEMA shop;
CREATE TYPE shop.region AS ENUM ('east');
CREATE TABLE shop.carts (id int NOT NULL, region shop.region NOT NULL DEFAULT 'east', state text, UNIQUE (region, id));
SELECT idem_machine_define('shop.carts', 'state', '{"paid": ["sent"]}');
SELECT idem_redrive_define('shop.carts', 'paid', '1 hour', 'stuck');
INSERT INTO shop.carts (id, state) VALUES (1, 'paid'), (2, 'paid'), (3, 'paid'), (4, 'paid');
SELECT min(id::text) AS first FROM idem.parked_event \gset
ALTER TABLE shop.carts ADD note text, ADD CHECK (id > 0), ALTER id TYPE bigint;
CREATE INDEX ON shop.carts (note);
ALTER TYPE shop.region ADD VALUE 'north';
SELECT min(id::text) = :'first' AS is_unchanged FROM idem.parked_event;
CREATE UNIQUE INDEX CONCURRENTLY narrower ON shop.carts (id);
DELETE FROM shop.carts WHERE id = 1;
DROP INDEX CONCURRENTLY shop.narrower;
DELETE FROM shop.carts WHERE id = 2;
ALTER TYPE shop.region RENAME VALUE 'east' TO 'west';
UPDATE shop.carts SET state = 'sent' WHERE id = 3;
SELECT payload FROM idem.parked_event;
CREATE UNIQUE INDEX ON shop.carts (id, region, note);
ALTER TABLE shop.carts DROP CONSTRAINT carts_region_id_key;
ALTER TABLE shop.carts ADD PRIMARY KEY (id) DEFERRABLE;
ALTER TABLE shop.carts ADD PRIMARY KEY (id);
ALTER TABLE shop.carts ALTER id TYPE bigint USING id + 1000;
SELECT payload FROM idem.parked_event;
ALTER TABLE shop.carts RENAME id TO number;
ALTER TABLE shop.carts RENAME state TO phase;
ALTER TABLE shop.carts RENAME TO baskets;
SELECT payload FROM idem.parked_event;
ALTER SCHEMA shop RENAME TO store;
SELECT payload FROM idem.parked_event;
ALTER TABLE store.baskets SET SCHEMA public;
SELECT payload FROM idem.parked_event;
DELETE FROM baskets;
TABLE waiting;
DROP TABLE baskets;
DROP TYPE store.region;
DROP SCHEMA store;

-- A partition goes by its partitioned table's key, whatever its own.
CREATE TABLE crates (id int NOT NULL, bay int NOT NULL, state text, UNIQUE (id, bay)) PARTITION BY LIST (bay);
CREATE TABLE crates_1 PARTITION OF crates (PRIMARY KEY (id)) FOR VALUES IN (1);
SELECT idem_machine_define('crates', 'state', '{"paid": ["sent"]}');
SELECT idem_redrive_define('crates', 'paid', '1 hour', 'stuck');
INSERT INTO crates VALUES (1, 1, 'paid');
SELECT id AS first FROM idem.parked_event \gset
ALTER TABLE crates ADD note text;
SELECT id = :'first' AS is_unchanged, payload FROM idem.parked_event;
DROP TABLE crates;

-- Watching for that asks nothing of a role that has no use for the extension.
BEGIN;
CREATE ROLE regress_outsider;
REVOKE USAGE ON SCHEMA idem FROM PUBLIC;
SET ROLE regress_outsider;
CREATE TEMP TABLE unrelated (id int);
ALTER TABLE unrelated ADD PRIMARY KEY (id);
DROP TABLE unrelated;
ROLLBACK;

-- A state in the primary key stays out of the events' key, and rules out a ref. Padding does not count.
CREATE TABLE lamps (id int, state char(8), PRIMARY KEY (id, state));
SELECT idem_machine_define('lamps', 'state', '{"on": ["off"], "off": ["on"]}', topic => 'lamps');
INSERT INTO lamps VALUES (1, 'on');
SELECT outcome FROM idem_transition('lamps', '{"id": 1, "state": "on"}', 'off', ref => 'a');
SELECT outcome FROM idem_transition('lamps', '{"id": 1, "state": "on"}', 'off     ', 'on      ');
UPDATE lamps SET state = 'on';
SELECT key FROM idem.event WHERE topic = 'lamps';
DELETE FROM idem.event WHERE topic = 'lamps';
DROP TABLE lamps;

-- A trigger that moves a row on leaves its events in order, and its redrive by its last state.
CREATE TABLE steps (id int PRIMARY KEY, state text, deleted_at timestamptz);
SELECT idem_machine_define('steps', 'state', '{"a": ["b"], "b": ["c"], "c": ["a"]}', topic => 'steps');
SELECT idem_redrive_define('steps', 'b', '1 h', 'stuck');
CREATE FUNCTION advance() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM steps WHERE id = 4;
  UPDATE steps SET state = 'c' WHERE state = 'b' AND id <> 3;
  UPDATE steps SET deleted_at = NULL WHERE id = 3;
  RETURN NULL;
END
$$;
CREATE TRIGGER advance AFTER UPDATE ON steps FOR EACH ROW
  WHEN (new.id = 1 AND new.state = 'b') EXECUTE FUNCTION advance();
INSERT INTO steps VALUES (1, 'a'), (2, 'a'), (3, 'a'), (4, 'a');
UPDATE steps SET state = 'b';
SELECT payload::jsonb ->> 'new_state' AS state FROM idem.event e WHERE topic = 'steps' AND key = '1' ORDER BY e;
TABLE waiting;
-- A marker that comes or goes changes which rows are live.
UPDATE steps SET deleted_at = now();
SELECT idem_soft_delete_enable('steps');
TABLE waiting;
SELECT idem_soft_delete_disable('steps');
TABLE waiting;
-- A copy, as from a dump restored beside its source, would cancel the other table's announcements.
CREATE TABLE copied (LIKE steps INCLUDING ALL);
DO $$
BEGIN
  EXECUTE (SELECT replace(pg_get_triggerdef(oid), 'public.steps', 'copied') FROM pg_trigger
           WHERE tgname LIKE 'idem_redrive % (%');
END
$$;
DO $$
BEGIN
  EXECUTE (SELECT format('CREATE TRIGGER renamed BEFORE UPDATE OF %I ON copied EXECUTE FUNCTION idem.setting(%L)',
                         col, options || '{"kind": "redrive"}')
           FROM idem.settings_of('steps', 'redrive'));
END
$$;
DROP TABLE steps, copied;
DROP FUNCTION advance;

-- A row's changes are announced in order, though the first row's trigger moves the second on.
CREATE TABLE relays (id int PRIMARY KEY, state text);
INSERT INTO relays VALUES (1, 'a'), (2, 'a');
SELECT idem_machine_define('relays', 'state', '{"a": ["b"], "b": ["c"], "c": ["d"]}', topic => 'relays');
CREATE FUNCTION hand_on() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE relays SET state = 'c' WHERE id = 2;
  PERFORM idem_emit('relays', '{"new_state": "the user''s own"}'::text, '2');
  UPDATE relays SET state = 'd' WHERE id = 2;
  RETURN NULL;
END $$;
CREATE TRIGGER hand_on AFTER UPDATE ON relays FOR EACH ROW WHEN (NEW.id = 1) EXECUTE FUNCTION hand_on();
UPDATE relays SET state = 'b';
SELECT key, payload::jsonb ->> 'new_state' AS new_state FROM idem_outbox_fetch('{relays}');
-- The same at several depths: each row's trigger moves all later rows on.
DROP TRIGGER hand_on ON relays;
TRUNCATE relays;
INSERT INTO relays VALUES (3, 'a'), (4, 'a'), (5, 'a');
CREATE OR REPLACE FUNCTION hand_on() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE relays SET state = chr(ascii(NEW.state) + 1) WHERE id > NEW.id AND state = NEW.state;
  RETURN NULL;
END $$;
CREATE TRIGGER hand_on AFTER UPDATE ON relays FOR EACH ROW EXECUTE FUNCTION hand_on();
UPDATE relays SET state = 'b';
SELECT key, string_agg(payload::jsonb ->> 'new_state', '') FROM idem_outbox_fetch('{relays}') GROUP BY key ORDER BY key;
-- The same with several changes ahead of one: twenty machines share a topic and a key.
DROP TABLE relays;
CREATE TABLE relays (id int PRIMARY KEY);
INSERT INTO relays VALUES (6), (7);
DO $$
BEGIN
  FOR i IN 1..20 LOOP
    EXECUTE format('ALTER TABLE relays ADD s%s text DEFAULT %L', i, 'a');
    PERFORM idem_machine_define('relays', ('s' || i)::name, '{"a": ["b"], "b": ["c"]}', topic => 'relays');
  END LOOP;
END $$;
CREATE OR REPLACE FUNCTION hand_on() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN UPDATE relays SET s1 = 'c' WHERE id = 7; RETURN NULL; END $$;
CREATE TRIGGER hand_on AFTER UPDATE ON relays FOR EACH ROW WHEN (NEW.id = 6) EXECUTE FUNCTION hand_on();
DO $$
BEGIN
  EXECUTE (SELECT 'UPDATE relays SET ' || string_agg(format('s%s = %L', i, 'b'), ', ') FROM generate_series(1, 20) i);
END $$;
SELECT string_agg(payload::jsonb ->> 'new_state', '') FROM idem_outbox_fetch('{relays}') WHERE key = '7';
DROP TABLE relays;
DROP FUNCTION hand_on;

-- The table's owner needs level app, and the writer no level.
CREATE ROLE regress_owner;
CREATE ROLE regress_writer;
CREATE TABLE doors (id int PRIMARY KEY, state text);
INSERT INTO doors VALUES (1, 'open');
ALTER TABLE doors OWNER TO regress_owner;
GRANT SELECT, UPDATE ON doors TO regress_writer;
SELECT idem_machine_define('doors', 'state', '{"open": ["shut"], "shut": ["open"]}', topic => 'doors');
SELECT idem_grant('regress_owner');
SET ROLE regress_owner;
SELECT idem_machine_define('doors', 'state', '{"open": ["shut"], "shut": ["open"]}', topic => 'doors');
SET ROLE regress_writer;
UPDATE doors SET state = 'shut';
RESET ROLE;
SELECT idem_revoke('regress_owner');
UPDATE doors SET state = 'open';
SELECT key, payload FROM idem.event WHERE topic = 'doors';

-- a parallel restore may load a partition after its triggers exist; no other writer gets that pass
CREATE TABLE parcels (id int PRIMARY KEY, state text) PARTITION BY LIST (id);
CREATE TABLE parcels_rest PARTITION OF parcels DEFAULT;
GRANT INSERT ON parcels_rest TO regress_writer;
SELECT idem_machine_define('parcels', 'state', '{"new": ["sent"]}', '{new}');
INSERT INTO parcels_rest VALUES (1, 'sent');
SET check_function_bodies = false;
SET row_security = off;
SELECT pg_catalog.set_config('search_path', '', false);
INSERT INTO public.parcels_rest VALUES (2, 'sent');
SET ROLE regress_writer;
INSERT INTO public.parcels_rest VALUES (3, 'sent');
RESET ROLE;
RESET check_function_bodies;
RESET row_security;
RESET search_path;
TABLE parcels;
DROP TABLE parcels;

DROP TABLE doors;
DROP VIEW waiting;
DROP FUNCTION announced;
DROP ROLE regress_owner, regress_writer;
TRUNCATE idem.record, idem.column_id, idem.event, idem.event_lease;
