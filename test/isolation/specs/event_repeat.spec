# Cancelling a repeating event never waits for a relay, and ends the repeats whoever comes first.

setup {
  CREATE TABLE jobs (id int PRIMARY KEY, state text NOT NULL);
  CREATE TABLE announced (id text, receipt bigint);
  DO $$ BEGIN
    PERFORM idem_machine_define('jobs', 'state', jsonb_build_object('open', ARRAY['done']));
    PERFORM idem_redrive_define('jobs', 'open', '1 us', 'stuck');
  END $$;
  INSERT INTO jobs VALUES (1, 'open');
}
teardown {
  DROP TABLE jobs, announced;
  TRUNCATE idem.parked_event, idem.event_schedule;
}

session user
step snapshot { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM jobs; }
step finish { UPDATE jobs SET state = 'done'; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session relay
step begin { BEGIN; }
step fetch { INSERT INTO announced SELECT id, receipt FROM idem_outbox_fetch(ARRAY['stuck']); }
step ack { SELECT idem_outbox_ack(array_agg(receipt)) FROM announced; }
step end { COMMIT; }
step count { SELECT count(DISTINCT id) AS ids, (SELECT count(*) FROM idem.parked_event) AS parked FROM announced; }

# Each announcement has a new id. A snapshot older than the relay's work does not fail the cancel.
permutation snapshot fetch ack fetch ack finish commit fetch count
permutation begin fetch finish end ack fetch count
permutation fetch begin ack finish end fetch count
permutation fetch snapshot finish ack commit fetch count
# A cancel that rolls back has cancelled nothing.
permutation snapshot finish fetch rollback fetch count
