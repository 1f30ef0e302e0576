# The answer of idem_event_resolve is final, whichever side comes first.

setup { CREATE TABLE half AS SELECT idem_event_prepare('t', 'x', 'here') AS id; }
teardown {
  DROP TABLE half;
  TRUNCATE idem.event, idem.parked_event, idem.record;
}

session service
step begin { BEGIN; }
step mark { SELECT true AS marked FROM half, idem_event_mark(id); }
step confirm { SELECT true AS confirmed FROM half, idem_event_confirm(id); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session relay
setup {
  CREATE OR REPLACE FUNCTION pg_temp.outcome(call text) RETURNS text LANGUAGE plpgsql AS $$
  BEGIN
    EXECUTE format('SELECT %s(id) FROM half', call);
    RETURN 'done';
  EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE;
  END $$;
}
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT true AS begun; }
step resolve { SELECT idem_event_resolve(id) FROM half; }
step late_mark { SELECT pg_temp.outcome('idem_event_mark'); }
step also_confirm { SELECT pg_temp.outcome('idem_event_confirm'); }
step cancel { SELECT pg_temp.outcome('idem_event_cancel'); }
step count { SELECT count(*) FROM idem.events; }
step end { COMMIT; }

permutation begin mark resolve commit
permutation begin mark resolve rollback late_mark
permutation snapshot mark resolve end
permutation begin confirm also_confirm commit count
permutation begin confirm cancel commit count
permutation begin confirm cancel rollback count
