CREATE VIEW idem.health WITH (security_barrier) AS
  SELECT figure, value, unit
  FROM (
    SELECT 'abandoned_requests', count(*)::numeric, 'requests' FROM idem.abandoned
    UNION ALL
    SELECT backlog.* FROM (
      SELECT count(*), extract(epoch FROM clock_timestamp() - min(since))
      FROM (
        SELECT created_at FROM idem.event
        UNION ALL
        SELECT ready_at FROM idem.parked_event e
        WHERE due_at IS NOT NULL AND ready_at <= clock_timestamp()
          AND (schedule IS NULL OR (SELECT true FROM idem.event_schedule s WHERE s.id = e.schedule))
      ) AS waiting (since)
    ) AS totals (events, age),
    LATERAL (VALUES ('backlog', events, 'events'),
                    ('oldest_event_age', round(coalesce(age, 0), 3), 'seconds')) AS backlog
    UNION ALL
    SELECT 'dead_events', count(*), 'events' FROM idem.parked_event e
    WHERE due_at IS NULL AND check_at IS NULL
      AND (schedule IS NULL OR (SELECT true FROM idem.event_schedule s WHERE s.id = e.schedule))
    UNION ALL
    SELECT 'unsettled_events', count(*), 'events' FROM idem.parked_event
    WHERE check_at <= clock_timestamp()
    UNION ALL
    SELECT 'last_purge_age', round(extract(epoch FROM clock_timestamp() - idem.last_purge()), 3), 'seconds'
    UNION ALL
    SELECT relname::text || '_size', idem.table_size(oid::regclass), 'bytes'
    FROM pg_class WHERE oid IN (SELECT idem.members('pg_class')) AND relkind = 'r'
  ) AS figures (figure, value, unit)
  WHERE idem.require_level('monitor');
COMMENT ON VIEW idem.health IS 'one row for each figure worth watching';

