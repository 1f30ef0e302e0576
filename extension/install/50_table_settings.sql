-- A table's settings are triggers on it; see src/rows/settings.cpp.
CREATE FUNCTION idem.setting() RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'idem_setting';
COMMENT ON FUNCTION idem.setting IS 'internal: does nothing; its triggers hold the settings of tables';

CREATE VIEW idem.table_settings AS
  SELECT t.tgrelid::regclass AS tbl, a.attname AS col, s.setting ->> 'kind'::text AS kind,
         s.setting - 'kind'::text AS options, t.tgname AS trigger_name
  FROM pg_trigger t
  JOIN pg_attribute a ON a.attrelid = t.tgrelid AND a.attnum = t.tgattr[0]
  CROSS JOIN LATERAL (
    SELECT CASE WHEN t.tgfoid = 'idem.setting'::regproc::oid
                THEN convert_from(rtrim(t.tgargs, '\x00'::bytea), getdatabaseencoding())::jsonb END
  ) s (setting)
  WHERE t.tgfoid = 'idem.setting'::regproc::oid;
COMMENT ON VIEW idem.table_settings IS 'each version column, soft-delete marker, state machine and redrive';

CREATE FUNCTION idem.fail(state text, message text, hint text, detail text DEFAULT NULL)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF detail IS NULL THEN
    RAISE USING ERRCODE = state, MESSAGE = message, HINT = hint;
  END IF;
  RAISE USING ERRCODE = state, MESSAGE = message, HINT = hint, DETAIL = detail;
END
$$;
COMMENT ON FUNCTION idem.fail IS 'internal: raises an error';

CREATE FUNCTION idem.require_value(given anyelement, parameter text) RETURNS void LANGUAGE sql
  SET search_path = pg_catalog, pg_temp AS $$
  SELECT idem.fail('22004', parameter || ' must not be null',
                   format('Pass a value for %s, or leave it out if it has a default.', parameter))
  WHERE given IS NULL
$$;
COMMENT ON FUNCTION idem.require_value IS 'internal: an error if the argument is null';

-- The caller must have a SET lock_timeout clause, which undoes this when it returns.
CREATE FUNCTION idem.begin_change(tbl regclass, lock_timeout interval) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  class pg_class := (SELECT c FROM pg_class c WHERE c.oid = tbl);
BEGIN
  PERFORM idem.require_value(tbl, 'tbl'), idem.require_value(lock_timeout, 'lock_timeout');
  IF lock_timeout <= '0' THEN
    PERFORM idem.fail('22023', format('invalid lock_timeout "%s"', lock_timeout),
                      'Pass an interval above zero.');
  ELSIF class.relkind IS NULL OR class.relkind NOT IN ('r', 'p') THEN
    PERFORM idem.fail('42809', format('%s is not a table', tbl), 'Pass the table that holds the rows.');
  ELSIF NOT pg_has_role(class.relowner, 'USAGE') THEN
    PERFORM idem.fail('42501', format('must be owner of table %s', tbl),
                      format('Run this as role %s.', class.relowner::regrole));
  ELSIF class.relispartition THEN
    PERFORM idem.fail('42809', format('table %s is a partition', tbl),
                      format('Pass its partitioned table, %s.', pg_partition_root(tbl)));
  ELSIF class.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = tbl) THEN
    PERFORM idem.fail('0A000', format('table %s has inheritance children', tbl),
                      'Pass each child table, or use declarative partitioning.',
                      'Its unique indexes and triggers do not cover their rows.');
  END IF;
  PERFORM set_config('lock_timeout',
    least(ceil(extract(epoch FROM lock_timeout) * 1000), 2147483647)::text, true);
END
$$;
COMMENT ON FUNCTION idem.begin_change IS 'internal: checks that the caller may change a table, and limits lock waits';

CREATE FUNCTION idem.find_column(tbl regclass, col name) RETURNS pg_attribute LANGUAGE sql STABLE
RETURN (SELECT a FROM pg_attribute a
        WHERE a.attrelid = tbl::oid AND a.attname = col AND a.attnum > 0 AND NOT a.attisdropped);
COMMENT ON FUNCTION idem.find_column IS 'internal: a column, or null';

CREATE FUNCTION idem.base_type(type oid) RETURNS pg_type LANGUAGE sql STABLE
BEGIN ATOMIC
  WITH RECURSIVE chain (t) AS (
    SELECT t FROM pg_type t WHERE t.oid = base_type.type
    UNION ALL
    SELECT b FROM chain JOIN pg_type b ON b.oid = (chain.t).typbasetype)
  SELECT t FROM chain WHERE (t).typtype <> 'd';
END;
COMMENT ON FUNCTION idem.base_type IS 'internal: the type under any domains';

CREATE FUNCTION idem.column_type(tbl regclass, col name) RETURNS pg_type
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF (idem.find_column(tbl, col)).attnum IS NULL THEN
    PERFORM idem.fail('42703', format('column "%s" of table %s does not exist', col, tbl),
                      'Write a column''s name as it is stored: in its own case, without quotes.');
  END IF;
  RETURN idem.base_type((idem.find_column(tbl, col)).atttypid);
END
$$;
COMMENT ON FUNCTION idem.column_type IS 'internal: the base type of a column that must exist';

CREATE FUNCTION idem.as_stored(tbl regclass, col name, given text) RETURNS text
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO' AS $$
DECLARE
  a pg_attribute := idem.find_column(tbl, col);
  stored text;
  fits boolean;
BEGIN
  -- An explicit cast cuts a long value short without a word.
  EXECUTE format('SELECT %1$L::%2$s::text, %1$L::%2$s::%3$s::text = %1$L::%3$s::text', given,
                 format_type(a.atttypid, a.atttypmod), format_type((idem.base_type(a.atttypid)).oid, -1))
    INTO stored, fits;
  IF NOT fits THEN
    PERFORM idem.fail('22001', format('value "%s" does not fit column "%s"', given, col),
                      'Use a shorter value, or widen the column.');
  END IF;
  RETURN stored;
END
$$;
COMMENT ON FUNCTION idem.as_stored IS 'internal: the text of a value once a column holds it';

-- When a column that it names is dropped or retyped, the server's message shows the trigger's name.
CREATE FUNCTION idem.put_setting(tbl regclass, col name, kind text, options jsonb, label text,
                                 remover text) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF (idem.find_column(tbl, col)).attgenerated <> '' THEN
    PERFORM idem.fail('428C9', format('column "%s" of table %s is generated', col, tbl),
                      'Use a column that can be written.');
  END IF;
  EXECUTE format('CREATE OR REPLACE TRIGGER %I BEFORE UPDATE OF %I ON %s '
                 'FOR EACH STATEMENT EXECUTE FUNCTION idem.setting(%L)',
                 format('%s (remove with %s)', label, remover), col, tbl,
                 jsonb_strip_nulls(options) || jsonb_build_object('kind', kind));
END
$$;
COMMENT ON FUNCTION idem.put_setting IS 'internal: stores a setting of a table';

CREATE FUNCTION idem.drop_triggers(tbl regclass, names name[]) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  dropped name;
BEGIN
  FOR dropped IN SELECT tgname FROM pg_trigger WHERE tgrelid = tbl AND tgname = ANY (names) LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', dropped, tbl);
  END LOOP;
END
$$;
COMMENT ON FUNCTION idem.drop_triggers IS 'internal: drops those of the triggers that exist';

CREATE FUNCTION idem.settings_of(tbl regclass, kind text) RETURNS SETOF idem.table_settings
  LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT * FROM idem.table_settings s
  WHERE s.tbl::oid = settings_of.tbl::oid AND s.kind = settings_of.kind;
END;
COMMENT ON FUNCTION idem.settings_of IS 'internal: a table''s settings of one kind';

