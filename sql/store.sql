-- What a DBA may do to the extension and its tables. Runs in a database of its own.
\pset format unaligned
SELECT current_database() AS original \gset
CREATE ROLE regress_reader;
CREATE DATABASE regress_store;
\c regress_store
SET idem.auto_purge = off;

-- default privileges neither open the tables nor close the functions
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_reader;
ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO regress_reader;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON FUNCTIONS FROM PUBLIC;
CREATE SCHEMA "My Tools";
-- and overloads that are already in the schema are neither called nor built into a view
CREATE FUNCTION "My Tools".format(text, text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END';
CREATE FUNCTION "My Tools".format(text, text, text) RETURNS text RETURN "My Tools".format($1, $2);
CREATE FUNCTION "My Tools".joined(name, name) RETURNS text RETURN "My Tools".format($1, $2);
CREATE FUNCTION "My Tools".differs(name, name) RETURNS boolean RETURN "My Tools".format($1, $2) IS NULL;
CREATE OPERATOR "My Tools".|| (LEFTARG = name, RIGHTARG = name, FUNCTION = "My Tools".joined);
CREATE OPERATOR "My Tools".!~ (LEFTARG = name, RIGHTARG = name, FUNCTION = "My Tools".differs);
BEGIN;
CREATE EXTENSION idem SCHEMA "My Tools";
SHOW search_path;
COMMIT;
SELECT count(*) AS uses FROM pg_depend WHERE refclassid = 'pg_operator'::regclass;
SELECT has_table_privilege('regress_reader', 'idem.record', 'SELECT') AS reads,
       has_function_privilege('regress_reader', 'idem.level_app()', 'EXECUTE') AS has_level,
       has_function_privilege('public', '"My Tools".idem_purge()', 'EXECUTE') AS can_call;
SELECT "My Tools".idem_once('s', 'a');

-- every object says what it is, and every table has a primary key
SELECT pg_describe_object(catalog, member, 0) AS uncommented
FROM unnest('{pg_proc, pg_class}'::regclass[]) catalog, idem.members(catalog) member
WHERE NOT EXISTS (SELECT FROM pg_description WHERE classoid = catalog AND objoid = member);
SELECT relname AS keyless FROM pg_class c WHERE relnamespace = 'idem'::regnamespace AND relkind = 'r'
  AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary);

-- nothing cached outlives the extension, not even an open claim
BEGIN;
SELECT outcome FROM "My Tools".idem_claim('s', 'open');
DROP EXTENSION idem;
COMMIT;
CREATE SCHEMA idem;
CREATE EXTENSION idem SCHEMA idem;
SELECT idem.idem_once('s', 'a');
DROP EXTENSION idem;
DROP SCHEMA idem;
CREATE EXTENSION idem;
SELECT idem_once('s', 'a');
REINDEX TABLE CONCURRENTLY idem.record;
VACUUM FULL idem.record;
SELECT idem_once('s', 'a');

-- added indexes are kept up
CREATE INDEX by_key ON idem.record (key);
SELECT idem_once('s', 'b');
SET enable_seqscan = off;
SELECT key FROM idem.record WHERE key = 'b';
CREATE INDEX by_upper_key ON idem.record (upper(key));
SELECT idem_once('s', 'c');
SELECT key FROM idem.record WHERE upper(key) = 'C';
RESET enable_seqscan;

-- a key that is kept for ever has no entry in the expiry index, and one that stops being so gets one
SELECT pg_relation_size('idem.record_expires_at_idx') AS expiry_size \gset
BEGIN;
SELECT count(*) FROM idem_once_each('ever', ARRAY(SELECT g::text FROM generate_series(1, 2000) g), idem_forever());
SELECT pg_relation_size('idem.record_expires_at_idx') = :expiry_size;
SELECT outcome FROM idem_claim('ever', 'brief', ttl => '1 microsecond', lease => idem_forever());
SELECT idem_renew('ever', 'brief');
SELECT idem_complete('ever', 'brief');
SELECT idem_purge();
ROLLBACK;

-- added triggers fire, as the table's owner and with a safe search_path
CREATE FUNCTION report() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE NOTICE '% of %, by the owner: %, path: %', TG_OP, coalesce(NEW.key, OLD.key),
    current_user = session_user, current_setting('search_path');
  RETURN CASE WHEN NEW.key = 'suppressed' THEN NULL ELSE coalesce(NEW, OLD) END;
END $$;
CREATE TRIGGER report BEFORE INSERT OR UPDATE OR DELETE ON idem.record FOR EACH ROW EXECUTE FUNCTION report();
SELECT idem_grant('regress_reader', 'admin');
SET ROLE regress_reader;
SELECT outcome FROM idem_claim('s', 'd');
SELECT idem_complete('s', 'd', 'done', attempt => 1);
SELECT idem_forget('s', 'd');
SELECT idem_once('s', 'e', '1 microsecond');
SELECT idem_purge();
SELECT count(*) FROM idem_once_each('s', '{f, g}', '1 microsecond');
SELECT idem_once('s', 'suppressed');
RESET ROLE;
DROP TRIGGER report ON idem.record;
DROP INDEX idem.by_key, idem.by_upper_key;

-- replica identity
\set VERBOSITY sqlstate
SET client_min_messages = error;
CREATE PUBLICATION everything FOR TABLE idem.record;
ALTER TABLE idem.record REPLICA IDENTITY NOTHING;
SELECT idem_forget('s', 'a');
DROP PUBLICATION everything;
\set VERBOSITY default

-- a table that is not plain and local is refused, not read as empty
BEGIN;
ALTER TABLE idem.record RENAME TO elsewhere;
CREATE TABLE idem.record (LIKE idem.elsewhere) PARTITION BY HASH (digest);
SELECT idem_claim('s', 'a');
\echo :LAST_ERROR_SQLSTATE
ROLLBACK;
\set VERBOSITY sqlstate
BEGIN;
ALTER TABLE idem.record RENAME TO elsewhere;
CREATE VIEW idem.record AS TABLE idem.elsewhere;
SELECT idem_claim('s', 'a');
ROLLBACK;
BEGIN;
ALTER SCHEMA idem RENAME TO elsewhere;
CREATE SCHEMA idem;
CREATE FUNCTION idem.level_admin() RETURNS boolean RETURN true;
CREATE TABLE idem.record (LIKE elsewhere.record INCLUDING ALL);
ALTER TABLE elsewhere.record RENAME TO real_record;
SELECT idem_purge();
ROLLBACK;
BEGIN;
CREATE TABLE child () INHERITS (idem.record);
SELECT idem_claim('s', 'a');
ROLLBACK;
BEGIN;
ALTER TABLE idem.record SET UNLOGGED;
SELECT idem_claim('s', 'a');
ROLLBACK;
BEGIN;
ALTER TABLE idem.record ADD note text;
SELECT idem_claim('s', 'a');
ROLLBACK;
BEGIN;
UPDATE idem.record SET key = 'edited' WHERE key = 'a';
SELECT idem_claim('s', 'a');
ROLLBACK;
SELECT outcome FROM idem_claim('s', 'a');

-- the purge takes all that has expired, over several batches, and nothing else
SELECT count(*) FROM idem_once_each('s', ARRAY(SELECT g::text FROM generate_series(1, 2500) g), '1 microsecond');
SELECT outcome FROM idem_claim('s', 'abandoned', lease => '1 microsecond');
SELECT idem_purge();
SELECT key FROM idem.record ORDER BY key;
SELECT value >= 0 FROM idem.health WHERE figure = 'last_purge_age';

\c :original
DROP DATABASE regress_store;
DROP ROLE regress_reader;
