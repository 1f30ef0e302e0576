CREATE FUNCTION @extschema@.idem_soft_delete_enable(
    tbl regclass, marker name DEFAULT 'deleted_at',
    live text DEFAULT NULL, deleted text DEFAULT NULL,
    lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
  enabled idem.table_settings := (SELECT s FROM idem.settings_of(tbl, 'soft_delete') s);
  codes jsonb := '{}';
  type pg_type;
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout), idem.require_value(marker, 'marker');
  -- Any other name that is not there is more likely a slip than a wish for a column.
  IF marker = 'deleted_at' AND live IS NULL AND (idem.find_column(tbl, marker)).attnum IS NULL THEN
    EXECUTE format('ALTER TABLE %s ADD COLUMN deleted_at timestamptz', tbl);
  END IF;
  type := idem.column_type(tbl, marker);
  IF live IS NOT NULL AND deleted IS NOT NULL THEN
    codes := jsonb_build_object('live', idem.as_stored(tbl, marker, live),
                                'deleted', idem.as_stored(tbl, marker, deleted));
    IF codes -> 'live' = codes -> 'deleted' THEN
      PERFORM idem.fail('22023', format('live and deleted are both "%s"', live), 'Pass two values.');
    END IF;
  ELSIF num_nonnulls(live, deleted) = 1 OR NOT (
      type.typcategory = 'B' OR type.oid::regtype = ANY ('{timestamptz,timestamp,date}'::regtype[])
                                AND NOT (idem.find_column(tbl, marker)).attnotnull) THEN
    PERFORM idem.fail('22023', format('marker "%s" needs both a live and a deleted value', marker),
                      'Pass them, as in live => ''0'', deleted => ''1''.',
                      'Only a boolean, or a timestamp that can be null, does without.');
  END IF;

  IF enabled.col IS NULL THEN
    PERFORM idem.put_setting(tbl, marker, 'soft_delete', codes, 'idem_soft_delete',
                             'idem_soft_delete_disable');
    PERFORM idem.restart_redrives(tbl);
  ELSIF (enabled.col, enabled.options) <> (marker, codes) THEN
    PERFORM idem.fail('55000', format('table %s already has another marker, on column "%s"', tbl, enabled.col),
                      'Call idem_soft_delete_disable first.');
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_soft_delete_enable IS 'names the column that marks a table''s deleted rows';

CREATE FUNCTION @extschema@.idem_soft_delete_disable(tbl regclass, lock_timeout interval DEFAULT '2 s')
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout);
  PERFORM idem.drop_triggers(s.tbl, ARRAY[s.trigger_name]) FROM idem.settings_of($1, 'soft_delete') s;
  IF FOUND THEN
    PERFORM idem.restart_redrives(tbl);
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_soft_delete_disable IS 'forgets a table''s marker; the column and the indexes stay';

CREATE FUNCTION @extschema@.idem_restore(tbl regclass, key jsonb, or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_restore IS 'brings a soft-deleted row back: applied or live / conflict or missing';

CREATE TYPE idem.marker AS (col name, number smallint, is_timestamp boolean, live text, live_test text);
COMMENT ON TYPE idem.marker IS 'internal: a soft-delete marker, and the condition that picks live rows';

CREATE FUNCTION idem.make_marker(tbl regclass, col name, live text) RETURNS idem.marker
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT col, a.attnum, live IS NULL AND t.typcategory = 'D', live,
         quote_ident(col)
         -- A domain over an enum has no = of its own.
         || CASE WHEN t.typtype = 'e' AND t.oid <> a.atttypid THEN '::' || t.oid::regtype ELSE '' END
         || CASE WHEN live IS NOT NULL THEN ' = ' || quote_literal(live)
                 WHEN t.typcategory = 'B' THEN ' IS NOT TRUE' ELSE ' IS NULL' END
  FROM idem.column_type(tbl, col) t, idem.find_column(tbl, col) a
$$;
COMMENT ON FUNCTION idem.make_marker IS 'internal: describes a marker';

CREATE FUNCTION idem.enabled_marker(tbl regclass) RETURNS idem.marker LANGUAGE sql STABLE
RETURN (SELECT idem.make_marker(enabled_marker.tbl, s.col, s.options ->> 'live'::text)
        FROM idem.settings_of(enabled_marker.tbl, 'soft_delete') s);
COMMENT ON FUNCTION idem.enabled_marker IS 'internal: the marker that idem_soft_delete_enable was given';

-- deleted_at: paranoia, Laravel, GORM, TypeORM, Sequelize, Prisma. discarded_at: discard. deleted:
-- django-safedelete, MyBatis-Plus. is_removed: django-model-utils. Case and underscores aside.
-- Of several, it is one that the index names: in its key, or else in an expression.
CREATE FUNCTION idem.likely_marker(i pg_index) RETURNS idem.marker LANGUAGE sql STABLE
  SET search_path = pg_catalog, pg_temp AS $$
  SELECT coalesce(idem.enabled_marker(i.indrelid), (
    SELECT idem.make_marker(i.indrelid, a.attname, code)
    FROM pg_attribute a, idem.base_type(a.atttypid) t, lower(replace(a.attname, '_', '')) plain,
         LATERAL (SELECT CASE WHEN t.typcategory IN ('N', 'S') THEN coalesce(
           (SELECT substring(pg_get_expr(d.adbin, d.adrelid) FROM '^''?([0-9Nn])(''|$)')
            FROM pg_attrdef d WHERE d.adrelid = a.attrelid AND d.adnum = a.attnum),
           CASE WHEN t.typcategory = 'N' THEN '0' END) END) c (code)
    WHERE a.attrelid = i.indrelid AND a.attnum > 0 AND NOT a.attisdropped
      AND plain ~ '^((is)?(soft)?(deleted|discarded|removed|destroyed|trashed)(at|on|date|time|flag)?|is(del|delete)|(del|delete)(at|date|time|flag)|datedeleted)$'
      AND (t.typcategory = 'B' OR t.typcategory = 'D' AND NOT a.attnotnull OR code IS NOT NULL)
    ORDER BY a.attnum = ANY (i.indkey) AND t.typcategory = 'D' DESC, a.attnum = ANY (i.indkey) DESC,
             EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = i.indexrelid
                     AND refobjid = i.indrelid AND refobjsubid = a.attnum) DESC,
             t.typcategory = 'D', a.attnum LIMIT 1))
$$;
COMMENT ON FUNCTION idem.likely_marker IS 'internal: the marker of an index''s table, or the column that an ORM would use as one';

