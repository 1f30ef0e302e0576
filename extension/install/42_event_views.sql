CREATE VIEW idem.parked_events WITH (security_barrier) AS
  SELECT id, topic, key, seq,
         CASE WHEN check_at IS NOT NULL THEN 'prepared'
              WHEN due_at IS NULL THEN 'dead'
              WHEN receipt IS NOT NULL AND due_at > clock_timestamp() THEN 'leased'
              WHEN last_error IS NOT NULL THEN 'retrying'
              WHEN ready_at > clock_timestamp() THEN 'delayed'
              ELSE 'pending' END AS status,
         created_at, ready_at, attempts, due_at, last_error
  FROM idem.parked_event
  WHERE idem.require_level('monitor')
    AND (schedule IS NULL OR schedule IN (SELECT id FROM idem.event_schedule));
COMMENT ON VIEW idem.parked_events IS 'internal: parked events, less the cancelled ones that no fetch has removed yet';

CREATE VIEW idem.events WITH (security_barrier) AS
  WITH loan AS (
    SELECT l.topic, e.seq, l.expires_at, e.attempts - (s.state = 'r')::int AS attempts,
           s.state = 'o' AND l.expires_at > clock_timestamp() AS is_running
    FROM idem.event_lease l,
         unnest(l.seqs, l.attempts) WITH ORDINALITY e (seq, attempts, place),
         chr(get_byte(l.loans, e.place::int - 1)) s (state)
    WHERE s.state <> 's' AND e.attempts > (s.state = 'r')::int
  ), first_parked AS (
    SELECT topic, key, min(seq) AS seq, count(*) - 1 AS followers
    FROM idem.parked_events WHERE key IS NOT NULL AND status <> 'prepared' GROUP BY topic, key
  ), queued_behind AS (
    SELECT topic, key, count(*) AS followers
    FROM idem.event JOIN first_parked USING (topic, key) GROUP BY topic, key
  )
  SELECT id::text, topic, key, status, created_at, clock_timestamp() - created_at AS age, attempts,
         next_attempt_at, last_error, held_back
  FROM (
    SELECT e.id, e.topic, e.key,
           CASE WHEN is_running THEN 'leased' WHEN f.key IS NOT NULL THEN 'held' ELSE 'pending' END,
           e.created_at, coalesce(attempts, 0), CASE WHEN is_running THEN expires_at END, NULL, 0
    FROM idem.event e LEFT JOIN loan USING (topic, seq) LEFT JOIN first_parked f USING (topic, key)
    UNION ALL
    SELECT p.id, p.topic, p.key, status, created_at, attempts, due_at, last_error,
           CASE WHEN p.seq = f.seq THEN f.followers + coalesce(q.followers, 0) ELSE 0 END
    FROM idem.parked_events p
    LEFT JOIN first_parked f USING (topic, key) LEFT JOIN queued_behind q USING (topic, key)
  ) AS events (id, topic, key, status, created_at, attempts, next_attempt_at, last_error, held_back)
  WHERE idem.require_level('monitor');
COMMENT ON VIEW idem.events IS 'every undelivered event, without its payload';

CREATE VIEW idem.dead_events WITH (security_barrier) AS
  SELECT * FROM idem.events WHERE status = 'dead';
COMMENT ON VIEW idem.dead_events IS 'the events that wait for a person to retry or discard them';

