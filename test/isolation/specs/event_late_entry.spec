# A writer stalls between taking its place in the order and writing its row, and a fetch reads past
# that place. The trigger that stalls it also sends the table's writes through SQL.

setup {
  CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN
    IF NEW.payload = 'stalled' THEN
      PERFORM pg_advisory_xact_lock(1);
    END IF;
    RETURN NEW;
  END $$;
  CREATE TRIGGER stall BEFORE INSERT ON idem.event FOR EACH ROW EXECUTE FUNCTION stall();
}
teardown {
  DROP FUNCTION stall CASCADE;
  TRUNCATE idem.event, idem.event_lease;
}

session writer
step stalled_emit { SELECT count(idem_emit('t', 'stalled')); }

session relay
step close_gate { SELECT pg_advisory_lock(1); }
step emit { SELECT count(idem_emit('t', 'prompt')); }
step deliver { SELECT payload, idem_outbox_ack(ARRAY[receipt]) FROM idem_outbox_fetch(); }
step open_gate { SELECT pg_advisory_unlock(1); }

permutation close_gate stalled_emit emit deliver deliver open_gate deliver
