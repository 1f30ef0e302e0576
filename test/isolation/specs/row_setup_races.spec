# A writer's row is not yet visible when another call first looks.
setup {
  SET idem.auto_purge = off;
  -- A spec cannot hold a closing brace.
  CREATE FUNCTION obj(text) RETURNS jsonb LANGUAGE sql RETURN (chr(123) || $1 || chr(125))::jsonb;
  CREATE TABLE t (id int PRIMARY KEY, state text);
  CREATE TABLE postings (id int);
  CREATE FUNCTION post() RETURNS trigger LANGUAGE plpgsql AS
    $$ BEGIN INSERT INTO postings VALUES (NEW.id); RETURN NEW; END $$;
  CREATE TRIGGER post BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION post();
}
teardown {
  DROP TABLE t, postings;
  DROP FUNCTION obj, post;
}

session a
setup { BEGIN; }
step a_insert { SELECT outcome FROM idem_insert('t', obj('"id": 1, "state": "legacy"')); }
step a_commit { COMMIT; }

session b
step b_insert { SELECT outcome FROM idem_insert('t', obj('"id": 1, "state": "legacy"')); }
step b_count { SELECT count(*) FROM postings; }
step b_define { SELECT idem_machine_define('t', 'state', obj('"new": ["done"]'), lock_timeout => '5 min'); }

# The loser's trigger has run by the time it meets the winner's row.
permutation a_insert b_insert a_commit b_count
permutation a_insert b_define a_commit
