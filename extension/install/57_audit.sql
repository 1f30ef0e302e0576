-- A coded marker that gives each deleted row a value of its own (its id, the time, or null) makes
-- UNIQUE (email, marker) sound. Only the rows can tell it from a flag.
CREATE FUNCTION idem.is_flag(tbl regclass, marker idem.marker) RETURNS boolean
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
DECLARE
  varies boolean;
BEGIN
  IF marker.live IS NULL OR (idem.enabled_marker(tbl)).col IS NOT NULL THEN
    RETURN true;
  ELSIF lower(marker.col) ~ '(at|on|time|date)$' THEN
    RETURN false;
  END IF;
  EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE (%I::text ~ ''^[0-2YyNn]$'') IS NOT TRUE)',
                 tbl, marker.col) INTO varies;
  RETURN NOT varies;
EXCEPTION WHEN insufficient_privilege THEN
  RETURN true;
END
$$;
COMMENT ON FUNCTION idem.is_flag IS 'internal: whether all deleted rows get the same marker value';

CREATE FUNCTION idem.index_problem(i pg_index, marker idem.marker) RETURNS text
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  keys int2[] := ARRAY(SELECT number FROM idem.index_parts(i.indexrelid));
  -- The marker's name in the text of an expression, outside its literals.
  mention text := format('(^|[^\w"])%s($|[^\w"])',
                         regexp_replace(quote_ident(marker.col), '\W', '\\\&', 'g'));
  expressions text := concat_ws(' ', pg_get_expr(i.indpred, i.indrelid), pg_get_expr(i.indexprs, i.indrelid));
  -- A condition that picks the live rows does not help if their null marker is in the key too.
  has_null_in_key boolean := CASE WHEN marker.is_timestamp AND marker.number = ANY (keys)
                                  THEN idem.covers_live_rows(i.indexrelid, marker.col, NULL, i.indexrelid) ELSE false END;
BEGIN
  IF regexp_replace(expressions, '''[^'']*''', '', 'g') ~ mention AND NOT has_null_in_key OR keys = ARRAY[marker.number]
    -- Values that the database makes up are never asked for a second time.
    OR EXISTS (SELECT FROM pg_index p WHERE p.indrelid = i.indrelid AND p.indisprimary
               AND ARRAY(SELECT number FROM idem.index_parts(p.indexrelid)) <@ keys)
    OR EXISTS (SELECT FROM pg_attribute a
               LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
               WHERE a.attrelid = i.indrelid AND a.attnum = ANY (keys) AND (a.attidentity <> ''
                 OR pg_get_expr(d.adbin, d.adrelid) ~ '(nextval|gen_random_uuid|uuid_generate_v[14]|uuidv[47])\(')) THEN
    RETURN NULL;
  ELSIF marker.number <> ALL (keys) THEN
    RETURN 'blocks_reuse';
  ELSIF marker.is_timestamp THEN
    RETURN CASE WHEN NOT i.indnullsnotdistinct THEN 'allows_duplicates' END;
  END IF;
  RETURN CASE WHEN idem.is_flag(i.indrelid, marker) THEN 'blocks_second_delete' END;
END
$$;
COMMENT ON FUNCTION idem.index_problem IS 'internal: how a unique index clashes with soft deletion, if it does';

CREATE FUNCTION idem.index_fix(i pg_index, marker idem.marker) RETURNS text[]
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT ARRAY(
    SELECT idem.online_index_sql(
      i.indrelid,
      trim(regexp_replace(array_to_string(elements, '_'), '(::\w+|\W)+', '_', 'g'), '_'),
      format('(%s)%s WHERE %s', array_to_string(elements, ', '),
             CASE WHEN i.indnullsnotdistinct THEN ' NULLS NOT DISTINCT' END,
             concat_ws(' AND ',
               CASE WHEN NOT idem.covers_live_rows(i.indexrelid, marker.col, marker.live, i.indexrelid)
                    THEN marker.live_test END,
               '(' || pg_get_expr(i.indpred, i.indrelid) || ')')))
    FROM idem.index_elements(i.indexrelid, marker.number) elements
    WHERE idem.replacement_for(i, marker) IS NULL
  ) || (SELECT format('SELECT %s.idem_unique_retire(%L)', extnamespace::regnamespace, i.indexrelid::regclass)
        FROM pg_extension WHERE extname = 'idem')
$$;
COMMENT ON FUNCTION idem.index_fix IS 'internal: statements that replace a faulty index';

CREATE TYPE idem.audit_result AS (tbl regclass, index_name regclass, problem text, detail text, fix text[]);
COMMENT ON TYPE idem.audit_result IS 'a faulty unique index, as idem_audit reports it';

CREATE FUNCTION @extschema@.idem_audit() RETURNS SETOF idem.audit_result
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  WITH marked AS MATERIALIZED (
    SELECT i, idem.likely_marker(i) AS marker
    FROM pg_index i JOIN pg_class t ON t.oid = i.indrelid
    WHERE i.indisunique AND i.indisvalid AND NOT i.indisprimary AND t.relkind IN ('r', 'p')
      AND t.relnamespace <> 'pg_catalog'::regnamespace AND NOT pg_is_other_temp_schema(t.relnamespace)
      AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = i.indexrelid)
  ), judged AS MATERIALIZED (
    SELECT i, marker, idem.index_problem(i, marker) AS problem, idem.index_needed_by(i) AS needed_by
    FROM marked WHERE (marker).col IS NOT NULL
  )
  SELECT (i).indrelid::regclass, (i).indexrelid::regclass, problem,
         format(CASE problem
             WHEN 'blocks_reuse' THEN 'A row that %2$I marks as deleted blocks its (%1$s) for ever.'
             WHEN 'allows_duplicates' THEN 'Live rows have a null %2$I, and nulls differ, so they can share a (%1$s).'
             ELSE 'Deleted rows all have the same %2$I, so a second row with one (%1$s) cannot be deleted.' END,
           array_to_string(idem.index_elements((i).indexrelid, (marker).number), ', '), (marker).col)
         || coalesce(' It cannot be replaced while ' || needed_by || ' needs it.', ''),
         CASE WHEN needed_by IS NULL THEN idem.index_fix(i, marker) ELSE '{}' END
  FROM judged WHERE problem IS NOT NULL
  ORDER BY (i).indrelid::regclass::text, (i).indexrelid::regclass::text
$$;
COMMENT ON FUNCTION @extschema@.idem_audit IS 'finds unique indexes that clash with soft deletion, and gives statements that mend them';

