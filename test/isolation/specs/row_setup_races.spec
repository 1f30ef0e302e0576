# Inserts and definitions beside another session's open transaction.
setup {
  SET idem.auto_purge = off;
  -- A spec cannot hold a closing brace.
  CREATE FUNCTION obj(text) RETURNS jsonb LANGUAGE sql RETURN (chr(123) || $1 || chr(125))::jsonb;
  CREATE TABLE t (id int PRIMARY KEY, state text);
  CREATE TABLE postings (id int);
  CREATE TABLE jobs (id int NOT NULL UNIQUE, state text);
  CREATE INDEX unrelated ON postings (id);
  DO $$ BEGIN
    PERFORM idem_machine_define('jobs', 'state', obj('"new": ["done"]')), idem_redrive_define('jobs', 'new', '1 h', 'stuck');
  END $$;
  CREATE FUNCTION post() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO postings VALUES (NEW.id); RETURN NEW; END $$;
  CREATE TRIGGER post BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION post();
}
teardown {
  DROP TABLE t, postings, jobs;
  DROP FUNCTION obj, post;
}

session a
setup { BEGIN; }
step a_insert { SELECT outcome FROM idem_insert('t', obj('"id": 1, "state": "legacy"')); }
step a_lock { LOCK jobs; }
step a_commit { COMMIT; }

session b
step b_insert { SELECT outcome FROM idem_insert('t', obj('"id": 1, "state": "legacy"')); }
step b_post_once { ALTER TABLE postings ADD UNIQUE (id); }
step b_drop { DROP INDEX unrelated; }
step b_count { SELECT count(*) FROM postings; }
step b_define { SELECT idem_machine_define('t', 'state', obj('"new": ["done"]'), lock_timeout => '5 min'); }

# The loser's trigger has run by the time it meets the winner's row.
permutation a_insert b_insert a_commit b_count
permutation b_post_once a_insert b_insert a_commit b_count
permutation a_insert b_define a_commit
# Watching over redrives keeps no other table's command waiting.
permutation a_lock b_drop a_commit
