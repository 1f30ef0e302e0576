CREATE FUNCTION idem.vouch_for(writer xid) RETURNS boolean
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idem_vouch_for';
COMMENT ON FUNCTION idem.vouch_for IS 'internal: waits until a commit is durable; true for the caller''s own transaction';

CREATE FUNCTION idem.require_coordinator() RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'citus') THEN
    RAISE feature_not_supported USING MESSAGE = 'idem_distribute needs the citus extension',
      HINT = 'Run CREATE EXTENSION citus and add the workers first.';
  END IF;
  IF NOT citus_is_coordinator() THEN
    RAISE feature_not_supported USING MESSAGE = 'idem_distribute cannot run on a Citus worker',
      HINT = 'Connect to the coordinator.';
  END IF;
END
$$;
COMMENT ON FUNCTION idem.require_coordinator IS 'internal: an error unless this is a Citus coordinator';

CREATE FUNCTION idem.distribute_records() RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = 'idem.record'::regclass AND partmethod = 'h') THEN
    RETURN;
  END IF;
  -- Waits out the claims that are held only in some backend's memory.
  LOCK idem.record IN ACCESS EXCLUSIVE MODE;
  SET LOCAL client_min_messages = warning;
  -- The store reaches its shards as the table's owner, and Citus lets one transaction use a group
  -- of colocated shards as one role only.
  PERFORM create_distributed_table('idem.record', 'digest', colocate_with => 'none');
  PERFORM truncate_local_data_after_distributing_table('idem.record');
END
$$;
COMMENT ON FUNCTION idem.distribute_records IS 'internal: the work of idem_distribute';

CREATE FUNCTION idem.table_size(tbl regclass) RETURNS bigint
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
    IF EXISTS (SELECT FROM pg_dist_partition WHERE logicalrelid = tbl) THEN
      RETURN citus_total_relation_size(tbl);
    END IF;
  END IF;
  RETURN pg_total_relation_size(tbl);
END
$$;
COMMENT ON FUNCTION idem.table_size IS 'internal: a table''s size with its indexes, on all nodes';

CREATE FUNCTION @extschema@.idem_distribute() RETURNS void LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_distribute IS 'spreads requests, tokens and barriers over a Citus cluster; admin';

