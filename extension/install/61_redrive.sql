-- A redrive's triggers are named "idem_redrive ID ...". Once one is dropped, its name is all that
-- is left to tell which announcements must stop.
CREATE FUNCTION idem.start_redrive(tbl regclass, id text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_start_redrive';
COMMENT ON FUNCTION idem.start_redrive IS 'internal: schedules the rows that are in a redrive''s state';

CREATE FUNCTION idem.restart_redrives(tbl regclass) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM idem.start_redrive(s.tbl, s.options ->> 'id') FROM idem.settings_of($1, 'redrive') s;
END
$$;
COMMENT ON FUNCTION idem.restart_redrives IS 'internal: schedules a table''s rows afresh, once other rows count as live';

CREATE FUNCTION idem.follow_truncation() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_follow_truncation';
COMMENT ON FUNCTION idem.follow_truncation IS 'internal: stops announcing truncated rows';

-- Partitions do not inherit statement triggers, and each can be truncated by itself.
CREATE FUNCTION idem.watch_truncation(tbl regclass, id text) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  watcher text := format('idem_redrive %s truncate', id);
  part regclass;
BEGIN
  FOR part IN
    SELECT c.oid FROM pg_class c
    WHERE c.oid IN (SELECT relid FROM pg_partition_tree(tbl) UNION SELECT tbl) AND c.relkind = 'r'
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = watcher)
  LOOP
    EXECUTE format('CREATE TRIGGER %I AFTER TRUNCATE ON %s EXECUTE FUNCTION idem.follow_truncation(%L)',
                   watcher, part, id);
  END LOOP;
END
$$;
COMMENT ON FUNCTION idem.watch_truncation IS 'internal: gives a table or its partitions a redrive''s TRUNCATE trigger';

CREATE FUNCTION idem.drop_redrive(redrive idem.table_settings) RETURNS void
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT idem.drop_triggers(redrive.tbl, ARRAY[redrive.trigger_name]);
  SELECT count(idem.drop_triggers(relid, ARRAY[format('idem_redrive %s truncate', redrive.options ->> 'id')::name]))
  FROM (SELECT relid FROM pg_partition_tree(redrive.tbl) UNION SELECT redrive.tbl) parts;
$$;
COMMENT ON FUNCTION idem.drop_redrive IS 'internal: drops a redrive''s triggers';

CREATE FUNCTION @extschema@.idem_redrive_define(
    tbl regclass, state text, after interval, topic text,
    col name DEFAULT NULL, lock_timeout interval DEFAULT '2 s')
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
  machine idem.table_settings;
  defined idem.table_settings;
  options jsonb;
  id text;
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout), idem.require_value(state, 'state'),
          idem.require_value(after, 'after'), idem.check_announcing(tbl, topic);
  machine := idem.get_machine(tbl, col);
  IF extract(epoch FROM after) <= 0 THEN
    PERFORM idem.fail('22023', format('invalid after "%s"', after), 'Pass an interval above zero.');
  ELSIF NOT machine.options -> 'transitions' ? state THEN
    PERFORM idem.fail('22023', format('the machine on column "%s" has no state "%s"', machine.col, state),
                      'Name a state that idem_machine_diagram shows.');
  ELSIF (SELECT relpersistence <> 'p' FROM pg_class WHERE oid = tbl) THEN
    PERFORM idem.fail('0A000', format('cannot redrive the rows of temporary or unlogged table %s', tbl),
                      'Use a permanent table.', 'Its rows can vanish without a trigger firing.');
  END IF;

  defined := (SELECT s FROM idem.settings_of(tbl, 'redrive') s
              WHERE s.col = machine.col AND s.options ->> 'state' = state);
  id := coalesce(defined.options ->> 'id', right(gen_random_uuid()::text, 12));
  options := jsonb_build_object('id', id, 'state', state, 'topic', topic, 'after_microseconds',
    (extract(epoch FROM least(after, '1000 years')) * 1000000)::bigint::text);
  IF defined.options IS DISTINCT FROM options THEN
    PERFORM idem.put_setting(tbl, machine.col, 'redrive', options, 'idem_redrive ' || id, 'idem_redrive_drop');
    PERFORM idem.watch_truncation(tbl, id);
    PERFORM idem.start_redrive(tbl, id);
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_redrive_define IS 'announces a row again and again while it stays in a state';

CREATE FUNCTION @extschema@.idem_redrive_drop(
    tbl regclass, state text, col name DEFAULT NULL,
    lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout), idem.require_value(state, 'state');
  PERFORM idem.drop_redrive(s) FROM idem.find_machine(tbl, col) m, idem.settings_of($1, 'redrive') s
  WHERE s.col = m.col AND s.options ->> 'state' = state;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_redrive_drop IS 'stops announcing the rows that stay in a state';

-- tbl is null if the redrive itself is gone, and not just one of its table's partitions.
CREATE FUNCTION idem.dropped_redrives(OUT id text, OUT tbl regclass) RETURNS SETOF record
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT d.id, (SELECT s.tbl FROM idem.table_settings s WHERE s.options ->> 'id' = d.id LIMIT 1)
  FROM (SELECT DISTINCT split_part(address_names[3], ' ', 2) FROM pg_event_trigger_dropped_objects()
        WHERE object_type = 'trigger' AND starts_with(address_names[3], 'idem_redrive ')) d (id)
$$;
COMMENT ON FUNCTION idem.dropped_redrives IS 'internal: the redrives that lost a trigger to the current command';

CREATE FUNCTION idem.redriven_tables() RETURNS TABLE (tbl oid) LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT DISTINCT tgrelid FROM pg_trigger
  WHERE tgfoid = 'idem.setting'::regproc::oid AND starts_with(tgname::text, 'idem_redrive '::text);
END;
COMMENT ON FUNCTION idem.redriven_tables IS 'internal: the tables that have a redrive';

CREATE FUNCTION idem.altered_redriven_tables() RETURNS SETOF oid
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  WITH commands AS (SELECT classid, objid, command_tag FROM pg_event_trigger_ddl_commands())
  SELECT altered FROM (
    SELECT coalesce((SELECT indrelid FROM pg_index WHERE indexrelid = objid), objid)
    FROM commands WHERE classid = 'pg_class'::regclass
    UNION
    SELECT unnest(ARRAY(SELECT oid FROM pg_class WHERE relnamespace = objid))
    FROM commands WHERE command_tag = 'ALTER SCHEMA') tables (altered)
  WHERE (SELECT true FROM idem.redriven_tables() WHERE tbl = altered)
$$;
COMMENT ON FUNCTION idem.altered_redriven_tables IS 'internal: the tables with a redrive that the current command has changed';

-- Also those of domains, arrays, ranges and composites that are built on it.
CREATE FUNCTION idem.columns_of_altered_type(OUT tbl oid, OUT number smallint, OUT is_redriven boolean)
  RETURNS SETOF record LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  WITH RECURSIVE users (type, tbl, number) AS (
    SELECT objid, NULL::oid, 0 FROM pg_event_trigger_ddl_commands()
    UNION
    SELECT coalesce(c.reltype, d.objid), c.oid, d.objsubid
    FROM users JOIN pg_depend d ON d.refclassid = 'pg_type'::regclass AND d.refobjid = users.type
    LEFT JOIN pg_class c ON d.classid = 'pg_class'::regclass AND c.oid = d.objid
    WHERE d.classid = 'pg_type'::regclass OR d.classid = 'pg_class'::regclass AND d.objsubid > 0)
  SELECT tbl, number::smallint, (SELECT true FROM idem.redriven_tables() r WHERE r.tbl = users.tbl) IS TRUE
  FROM users WHERE number > 0
$$;
COMMENT ON FUNCTION idem.columns_of_altered_type IS 'internal: the columns of the type that the current command has changed';

-- Two tables with one redrive id would cancel each other's announcements.
CREATE FUNCTION idem.refuse_copied_redrive(name name) RETURNS void
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT idem.fail('42710', format('tables %s cannot share a redrive', string_agg(tbl::text, ' and ' ORDER BY tbl::text)),
                   'Leave this trigger out of the copy, and call idem_redrive_define on it.')
  FROM idem.table_settings WHERE kind = 'redrive'
  GROUP BY options ->> 'id' HAVING count(DISTINCT tbl::oid) > 1 AND bool_or(trigger_name = name)
$$;
COMMENT ON FUNCTION idem.refuse_copied_redrive IS 'internal: an error if two tables have the redrive that a trigger of this name sets';

CREATE FUNCTION idem.follow_ddl() RETURNS event_trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_follow_ddl';
COMMENT ON FUNCTION idem.follow_ddl IS 'internal: keeps redrives and refs right when tables and partitions come, go or change';

CREATE EVENT TRIGGER idem_redrive_drops ON sql_drop EXECUTE FUNCTION idem.follow_ddl();
CREATE EVENT TRIGGER idem_redrive_changes ON ddl_command_end
  WHEN TAG IN ('CREATE TABLE', 'ALTER TABLE', 'CREATE TRIGGER', 'CREATE INDEX', 'ALTER INDEX', 'DROP INDEX',
               'ALTER SCHEMA', 'ALTER TYPE')
  EXECUTE FUNCTION idem.follow_ddl();

