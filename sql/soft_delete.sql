\pset tuples_only on
\pset format unaligned
\set SHOW_CONTEXT never
CREATE TABLE stamped (id serial PRIMARY KEY, email varchar(50));
CREATE TABLE flagged (id serial PRIMARY KEY, email text, gone boolean);
CREATE TABLE numbered (id serial PRIMARY KEY, email text, deleted smallint NOT NULL DEFAULT 0);
CREATE TABLE lettered (id serial PRIMARY KEY, email text, del char(1) NOT NULL DEFAULT 'N');
CREATE TABLE active (id serial PRIMARY KEY, email text, active boolean NOT NULL DEFAULT true);
SELECT idem_unique('stamped', '{email}');
SELECT idem_soft_delete_enable('numbered', 'deleted');
SELECT idem_soft_delete_enable('lettered', 'del', 'No', 'Yes');
SELECT idem_soft_delete_enable('stamped'), idem_soft_delete_enable('stamped'),
       idem_soft_delete_enable('flagged', 'gone'), idem_soft_delete_enable('numbered', 'deleted', '0', '1'),
       idem_soft_delete_enable('lettered', 'del', 'N', 'Y'), idem_soft_delete_enable('active', 'active', 't', 'f');

-- Insert and delete three times over, with each kind of marker; a twin finds the live row.
SELECT idem_unique(tbl, '{email}', ignore_case => true), idem_unique(tbl, '{email}', ignore_case => true)
FROM idem.table_settings ORDER BY tbl::text;
SELECT tbl, (idem_insert(tbl, '{"email": "Bob@x"}')).outcome, (idem_insert(tbl, '{"email": "bob@x"}')).outcome,
       (idem_delete(tbl, '{"email": "BOB@x"}')).outcome, (idem_delete(tbl, '{"email": "Bob@x"}')).outcome
FROM (SELECT tbl FROM idem.table_settings, generate_series(1, 3) ORDER BY tbl::text) rounds;

SELECT idem_version_enable('stamped');
SELECT outcome FROM idem_update('stamped', '{"id": 1}', 1, '{}', or_fail => false);
SELECT idem_restore('stamped', '{"email": "Bob@x"}');
INSERT INTO stamped (id, email) VALUES (20, 'bob@x');
SELECT idem_restore('stamped', '{"id": 1}');
SELECT outcome FROM idem_restore('stamped', '{"id": 1}', or_fail => false);
SELECT outcome FROM idem_delete('stamped', '{"id": 20}', 1);
SELECT outcome, version FROM idem_restore('stamped', '{"id": 20}');
SELECT outcome FROM idem_restore('stamped', '{"id": 20}');
SELECT outcome FROM idem_update('stamped', '{"id": 20}', 1, '{}', or_fail => false);
SELECT outcome FROM idem_restore('stamped', '{"id": 21}', or_fail => false);

SET plan_cache_mode = force_generic_plan;
PREPARE upsert (text) AS INSERT INTO stamped (email) VALUES ($1)
  ON CONFLICT (lower(email)) WHERE deleted_at IS NULL DO UPDATE SET email = excluded.email RETURNING version;
SELECT 'EXECUTE upsert(''BOB@x'')' FROM generate_series(1, 6) \gexec
RESET plan_cache_mode;

ALTER TABLE flagged ADD nick text;
INSERT INTO flagged (nick) VALUES ('a'), ('a'), ('a'), ('b'), ('b'), ('c');
SELECT idem_unique('flagged', '{nick}');
CREATE TABLE parts (region int, email text, deleted_at timestamptz) PARTITION BY LIST (region);
CREATE TABLE parts_1 PARTITION OF parts FOR VALUES IN (1);
CREATE TABLE parts_2 PARTITION OF parts FOR VALUES IN (2) PARTITION BY HASH (email);
CREATE TABLE parts_2a PARTITION OF parts_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
SELECT idem_soft_delete_enable('parts');
SELECT idem_unique('parts', '{email}');
SELECT idem_unique_sql('parts', '{region,email}');
\gexec
SELECT count(*) FROM idem_unique_sql('parts', '{region,email}');
DROP TABLE stamped, flagged, numbered, lettered, active, parts;

-- The audit, on tables as ORMs make them.
CREATE TABLE paranoia (id int PRIMARY KEY, email varchar UNIQUE, token uuid UNIQUE DEFAULT gen_random_uuid(),
  deleted_at timestamp, UNIQUE (id, email));
CREATE TABLE discard (id int PRIMARY KEY, email text, nick text, discarded_at timestamp,
  UNIQUE (email, discarded_at), UNIQUE NULLS NOT DISTINCT (nick, discarded_at));
CREATE TABLE "Prisma" (id int PRIMARY KEY, "eMail" text, "deletedAt" timestamp);
CREATE UNIQUE INDEX ON "Prisma" (lower("eMail") text_pattern_ops) WHERE id > 0;
CREATE TABLE django (id int PRIMARY KEY, email text, nick text, is_removed boolean NOT NULL, UNIQUE (email, is_removed));
CREATE UNIQUE INDEX ON django (nick) WHERE NOT is_removed;
CREATE TABLE mybatis (id int PRIMARY KEY, email text, del_flag char(1) DEFAULT '0', UNIQUE (email, del_flag));
CREATE TABLE holds_id (id int PRIMARY KEY, email text, deleted bigint DEFAULT 0, UNIQUE (email, deleted));
INSERT INTO holds_id VALUES (77, 'a', 77);
CREATE TABLE gorm_unix (id int PRIMARY KEY, email text, deleted_at bigint, UNIQUE (email, deleted_at));
CREATE TABLE referenced (code text UNIQUE, deleted int);
CREATE TABLE referrer (code text UNIQUE REFERENCES referenced (code));
SELECT index_name, problem, detail FROM idem_audit();
SELECT idem_unique_retire('referenced_code_key');
SELECT idem_unique_retire('paranoia_email_key');

-- A fix whose build fails drops nothing, and the next one clears its leftover away.
INSERT INTO discard VALUES (1, 'a', 'x'), (2, 'a', 'y');
SELECT unnest(fix) FROM idem_audit() \gexec
DELETE FROM discard WHERE id = 2;
SELECT unnest(fix) FROM idem_audit() \gexec
SELECT index_name FROM idem_audit();

-- An index of the user's own serves as a key.
SELECT idem_soft_delete_enable('django', 'is_removed');
SELECT outcome FROM generate_series(1, 2) n,
  idem_insert('django', '{"nick": "a", "is_removed": false}' || jsonb_build_object('id', n), '{nick}', '{}');
DROP TABLE paranoia, discard, "Prisma", django, mybatis, holds_id, gorm_unix, referrer, referenced;

-- The marker may be a domain over an enum. A row that it leaves out of the index is not inserted.
CREATE TYPE presence AS ENUM ('here', 'gone');
CREATE DOMAIN known_presence AS presence;
CREATE TABLE guests (email text, presence known_presence);
SELECT idem_soft_delete_enable('guests', 'presence', 'here', 'gone');
SELECT idem_unique('guests', '{email}') FROM generate_series(1, 2);
SELECT outcome FROM idem_insert('guests', '{"email": "a"}');
SELECT outcome FROM idem_insert('guests', '{"email": "a", "presence": "gone"}');
SELECT outcome FROM idem_insert('guests', '{"email": "a", "presence": "here"}');
SELECT outcome FROM idem_insert('guests', '{"email": "a", "presence": "here"}');
DROP TABLE guests;
DROP DOMAIN known_presence;
DROP TYPE presence;

-- A schema that the caller may not use does not stop the audit.
CREATE SCHEMA closed;
CREATE TABLE closed.users (email text UNIQUE, deleted_at timestamptz);
CREATE ROLE regress_auditor;
SET ROLE regress_auditor;
SELECT index_name, problem, fix[1] FROM idem_audit();
RESET ROLE;
DROP TABLE closed.users;
DROP SCHEMA closed;
DROP ROLE regress_auditor;

-- Each index is judged by the marker that it names. A null marker in the key undoes any condition.
CREATE TABLE twice (email text, code text, nick text, is_deleted boolean DEFAULT false, deleted_at timestamptz,
                    UNIQUE (email, deleted_at));
CREATE UNIQUE INDEX sound ON twice (code) WHERE deleted_at IS NULL;
CREATE UNIQUE INDEX sound_too ON twice (code, deleted_at) WHERE deleted_at IS NOT NULL;
CREATE UNIQUE INDEX idle ON twice (nick, deleted_at) WHERE deleted_at IS NULL AND nick <> '';
SELECT index_name, problem, fix[1] FROM idem_audit();
SELECT unnest(fix) FROM idem_audit() \gexec
SELECT count(*) FROM idem_audit();
INSERT INTO twice (email) VALUES ('a'), ('a');
INSERT INTO twice (nick) VALUES ('a'), ('a');

-- No partial index can be deferred.
CREATE TABLE places (position int UNIQUE DEFERRABLE, deleted_at timestamptz);
SELECT detail, fix FROM idem_audit();
CREATE UNIQUE INDEX ON places (position) WHERE deleted_at IS NULL;
SELECT idem_unique_retire('places_position_key');
DROP TABLE twice, places;
