CREATE FUNCTION idem.list_events(only_dead boolean)
  RETURNS TABLE (id text, topic text, key text, status text, created_at timestamptz, age interval,
                 attempts int, next_attempt_at timestamptz, last_error text, held_back bigint)
  LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_list_events';
COMMENT ON FUNCTION idem.list_events IS 'internal: the rows of idem.events or idem.dead_events';

CREATE VIEW idem.events AS SELECT * FROM idem.list_events(false);
COMMENT ON VIEW idem.events IS 'every undelivered event, without its payload';

CREATE VIEW idem.dead_events AS SELECT * FROM idem.list_events(true);
COMMENT ON VIEW idem.dead_events IS 'the events that wait for a person to retry or discard them';

