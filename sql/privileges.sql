\pset format unaligned
CREATE ROLE regress_app;
CREATE ROLE "regress Other";
CREATE ROLE regress_member IN ROLE regress_app;

SET ROLE regress_app;
SELECT idem_claim('privileges', 'a');
SELECT count(*) FROM idem.requests;
\set VERBOSITY sqlstate
SELECT idem_complete('privileges', 'a');
SELECT idem_lookup('privileges', 'a');
SELECT idem_once('privileges', 'a');
SELECT idem_once_each('privileges', '{a}');
SELECT FROM idem.abandoned;
SELECT FROM idem.health;
SELECT idem_grant('regress_app');
SELECT idem.grant_level('regress_app', 'admin');
RESET ROLE;

SELECT idem_grant('regress_app'), idem_grant('regress_app'), idem_grant('regress Other', 'monitor');
SET ROLE regress_member;
-- the write at commit needs no right on the table
SELECT outcome FROM idem_claim('privileges', 'a');
SELECT idem_complete('privileges', 'a', 'secret', attempt => 1);
SELECT FROM idem.record;
SELECT FROM idem.requests;
SELECT idem_forget('privileges', 'a');
SELECT idem_takeover('privileges', 'a');
SELECT idem_purge();
SELECT idem_revoke('regress Other');

SET ROLE "regress Other";
SELECT key, status FROM idem.requests WHERE scope = 'privileges';
SELECT value > 0 FROM idem.health WHERE figure = 'record_size';
SELECT idem_lookup('privileges', 'a');
SELECT FROM idem.record;
RESET ROLE;

-- a level goes with the membership that gave it, at once
REVOKE regress_app FROM regress_member;
SET ROLE regress_member;
SELECT idem_lookup('privileges', 'a');
RESET ROLE;

SELECT idem_grant('regress_member', 'backup');
SET ROLE regress_member;
SELECT response FROM idem.record WHERE scope = 'privileges';
DELETE FROM idem.record;
RESET ROLE;

SELECT idem_grant('regress Other', 'admin');
SET ROLE "regress Other";
SELECT idem_forget('privileges', 'a');
SELECT idem_revoke('regress_app'), idem_revoke('regress_member');
SET ROLE regress_app;
SELECT idem_lookup('privileges', 'a');
RESET ROLE;
SELECT idem_revoke('regress Other');

SELECT idem_grant('regress_nobody');
SELECT idem_grant(NULL);
\set VERBOSITY default
SELECT idem_grant('regress_app', 'root');

-- a response's cast to text runs as the caller
SELECT idem_grant('regress_app');
SET ROLE regress_app;
CREATE TYPE pg_temp.who AS ENUM ('me');
CREATE FUNCTION pg_temp.who_text(pg_temp.who) RETURNS text LANGUAGE sql RETURN current_user;
CREATE CAST (pg_temp.who AS text) WITH FUNCTION pg_temp.who_text;
BEGIN;
SELECT outcome FROM idem_claim('privileges', 'cast');
SELECT idem_complete('privileges', 'cast', 'me'::pg_temp.who);
SELECT response FROM idem_lookup('privileges', 'cast');
ROLLBACK;
RESET ROLE;
SET client_min_messages = warning;
DROP TYPE pg_temp.who CASCADE;
SELECT idem_revoke('regress_app');

-- nothing is left that would keep a role from being dropped
DROP ROLE regress_app, "regress Other", regress_member;
