# Writers and relays: nobody waits, late commits arrive, and no key is out twice.

setup {
  CREATE TABLE fetched (LIKE idem.fetched_event);
  CREATE FUNCTION take(max_events int = 100, lease interval = '1 hour') RETURNS text LANGUAGE sql AS $$
    WITH f AS (INSERT INTO fetched SELECT * FROM idem_outbox_fetch(ARRAY['t'], max_events, lease) RETURNING *)
    SELECT string_agg(payload || '#' || attempt, ' ') FROM f
  $$;
  CREATE FUNCTION receipts(try int = 1) RETURNS bigint[]
    RETURN ARRAY(SELECT receipt FROM fetched WHERE attempt = try);
  CREATE FUNCTION emit(names text) RETURNS bigint
    RETURN (SELECT count(idem_emit('t', name, left(name, 1))) FROM string_to_table(names, ' ') name);
}
teardown {
  DROP FUNCTION take, receipts, emit;
  DROP TABLE fetched;
  TRUNCATE idem.event, idem.event_lease, idem.parked_event;
}

session slow
step slow_emit { BEGIN; SELECT emit('a1 a2'); }
step slow_serializable { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT emit('a1 a2'); }
step slow_commit { COMMIT; }
step slow_rollback { ROLLBACK; }

session quick
step quick_a { SELECT emit('a8'); }
step quick_b { SELECT emit('b1 b2'); }

session one
step one_begin { BEGIN; }
step one_snapshot { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT true AS begun; }
step one_take { SELECT take(); }
step one_take_first { SELECT take(1); }
step one_take_briefly { SELECT take(lease => '1 us'); }
step one_ack { SELECT idem_outbox_ack(receipts()); }
step one_nack { SELECT idem_outbox_nack(receipt, 'no', 'permanent') FROM fetched WHERE attempt = 1 AND payload = 'b1'; }
step one_discard { SELECT idem_outbox_discard(id) FROM idem.dead_events; }
step one_commit { COMMIT; }
step one_rollback { ROLLBACK; }

session two
step two_begin { BEGIN; }
step two_take { SELECT take(); }
step two_commit { COMMIT; }
step two_rollback { ROLLBACK; }

# Commits in the reverse order of their emits both arrive. An open or failed writer stops nothing.
permutation slow_emit quick_b one_take one_ack one_take slow_commit one_take
permutation slow_emit quick_b one_take slow_rollback quick_a one_take

# The late commit gives the key a new first event while a later one is out, committed or not.
permutation slow_emit quick_a one_take slow_commit two_take one_ack two_take
permutation slow_emit quick_a one_begin one_take slow_commit two_take one_rollback two_take

# An open fetch keeps others off its events and keys, and off nothing else.
permutation quick_b quick_a one_begin one_take_first two_take one_rollback two_take

# A key is free only when its ack has committed.
permutation quick_b one_take_first one_begin one_ack two_take one_commit two_take
permutation quick_b one_take_first one_begin one_ack two_take one_rollback two_take

# A late ack or nack races a takeover, and one of them wins.
permutation quick_b one_take_briefly one_begin one_ack two_take one_commit two_take
permutation quick_b one_take_briefly one_begin one_ack two_take one_rollback two_take
permutation quick_b one_take_briefly two_begin two_take one_nack two_commit
permutation quick_b one_take_briefly two_begin two_take one_ack two_rollback

# A backend that has passed over a dead key's events comes back to them.
permutation quick_b one_take one_nack two_take one_discard two_take
permutation quick_b one_take one_nack one_begin one_discard two_take one_commit two_take

# The isolation level changes nothing, and fails nobody.
permutation one_snapshot slow_serializable quick_b one_take one_ack slow_commit one_take one_commit
