CREATE VIEW idem.health WITH (security_barrier) AS
  SELECT figure, value, unit
  FROM (
    SELECT 'abandoned_requests', count(*)::numeric, 'requests' FROM idem.abandoned
    UNION ALL
    SELECT 'last_purge_age', round(extract(epoch FROM clock_timestamp() - idem.last_purge()), 3), 'seconds'
    UNION ALL
    SELECT relname || '_size', idem.table_size(oid::regclass), 'bytes'
    FROM pg_class WHERE oid IN (SELECT idem.members('pg_class')) AND relkind = 'r'
  ) AS figures (figure, value, unit)
  WHERE idem.require_level('monitor');
COMMENT ON VIEW idem.health IS 'one row for each figure worth watching';

