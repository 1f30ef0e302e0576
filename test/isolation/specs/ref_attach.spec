# A table with a spent ref is attached while a retry of that ref is under way. The check of the
# domain holds the retry up after it has looked at the partition tree.
setup
{
  CREATE DOMAIN gate AS int CHECK (pg_advisory_xact_lock_shared(1) IS NOT NULL);
  CREATE TABLE lamps (id int PRIMARY KEY, state text, gates gate[]) PARTITION BY RANGE (id);
  CREATE TABLE old_lamps (LIKE lamps INCLUDING ALL);
  INSERT INTO old_lamps VALUES (1, 'on');
  SELECT idem_machine_define(t, 'state', jsonb_build_object('on', ARRAY['off'], 'off', ARRAY['on']))
  FROM unnest(ARRAY['lamps', 'old_lamps']::regclass[]) t;
  SELECT idem_transition('old_lamps', jsonb_build_object('id', 1), 'off', ref => 'a');
  SELECT idem_machine_drop('old_lamps');
  UPDATE old_lamps SET state = 'on';
}

teardown
{
  DROP TABLE lamps;
  DROP DOMAIN gate;
  TRUNCATE idem.record, idem.column_id;
}

session caller
step retry { SELECT outcome FROM idem_transition('lamps', jsonb_build_object('id', 1), 'off', changes => jsonb_build_object('gates', ARRAY[1]), ref => 'a', or_fail => false); }
step state { SELECT state FROM lamps; }

session owner
step close  { BEGIN; SELECT FROM pg_advisory_xact_lock(1); }
step attach { ALTER TABLE lamps ATTACH PARTITION old_lamps DEFAULT; COMMIT; }

permutation close retry attach retry state
permutation retry close attach retry state
