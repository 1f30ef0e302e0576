CREATE FUNCTION idem.covers_live_rows(candidate regclass, marker name, live text, within regclass)
  RETURNS boolean LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'idem_covers_live_rows';
COMMENT ON FUNCTION idem.covers_live_rows IS 'internal: whether a valid unique index covers the live rows';

-- Each element is as CREATE INDEX takes it. An expression has number 0. As joins, the look-ups
-- would read whole catalogs for each index of an audit.
CREATE FUNCTION idem.index_parts(index_name regclass)
  RETURNS TABLE (ordinal int, number smallint, element text)
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  i pg_index := (SELECT x FROM pg_index x WHERE x.indexrelid = index_name);
BEGIN
  RETURN QUERY
    SELECT k + 1, i.indkey[k],
           pg_get_indexdef(i.indexrelid, k + 1, false)
           || CASE WHEN i.indcollation[k] NOT IN (0, coalesce(
                     (SELECT attcollation FROM pg_attribute WHERE attrelid = i.indrelid AND attnum = i.indkey[k]),
                     'pg_catalog.default'::regcollation::oid))
                   THEN ' COLLATE ' || i.indcollation[k]::regcollation ELSE '' END
           || (SELECT CASE WHEN opcdefault THEN '' ELSE format(' %s.%I', opcnamespace::regnamespace, opcname) END
               FROM pg_opclass WHERE oid = i.indclass[k])
    FROM generate_series(0, i.indnkeyatts - 1) k ORDER BY k;
END
$$;
COMMENT ON FUNCTION idem.index_parts IS 'internal: the key of an index';

CREATE FUNCTION idem.index_elements(index_name regclass, without smallint DEFAULT NULL) RETURNS text[]
  LANGUAGE sql STABLE
RETURN ARRAY(SELECT element FROM idem.index_parts(index_name)
             WHERE number IS DISTINCT FROM without ORDER BY ordinal);
COMMENT ON FUNCTION idem.index_elements IS 'internal: the elements of an index, less one column';

-- As pg_get_indexdef writes it.
CREATE FUNCTION idem.lowered(tbl regclass, col name) RETURNS text LANGUAGE sql STABLE
RETURN pg_catalog.format(CASE WHEN (idem.find_column(tbl, col)).atttypid = 'text'::regtype::oid
                   THEN 'lower(%I)' ELSE 'lower((%I)::text)' END, col);
COMMENT ON FUNCTION idem.lowered IS 'internal: the index element for a column whose case is ignored';

-- Statements that build a unique index without blocking writers. A partitioned table's becomes
-- valid only once each partition's has been built and attached.
CREATE FUNCTION idem.online_index_sql(tbl regclass, label text, definition text,
                                      parent text DEFAULT NULL) RETURNS SETOF text
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  class pg_class := (SELECT c FROM pg_class c WHERE c.oid = tbl);
  chosen text := idem.index_name_for(tbl, label, definition);
  qualified text := format('%s.%I', class.relnamespace::regnamespace, chosen);
  online text := CASE WHEN class.relkind = 'r' THEN 'CONCURRENTLY ' ELSE '' END;
BEGIN
  -- What an earlier, failed build left. Dropping a parent's index drops those attached to it.
  -- Not to_regclass, which fails in a schema that the caller may not use.
  IF EXISTS (SELECT FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
             WHERE i.indrelid = tbl AND c.relname = chosen AND NOT i.indisvalid) THEN
    RETURN NEXT format('DROP INDEX %sIF EXISTS %s', online, qualified);
  END IF;
  RETURN NEXT format('CREATE UNIQUE INDEX %sIF NOT EXISTS %I ON %s%s %s', online, chosen,
                     CASE WHEN class.relkind = 'p' THEN 'ONLY ' END, tbl, definition);
  RETURN QUERY
    SELECT statement
    FROM (SELECT inhrelid FROM pg_inherits WHERE inhparent = tbl ORDER BY inhrelid::regclass::text) p,
         idem.online_index_sql(p.inhrelid, label, definition, qualified) statement;
  IF parent IS NOT NULL THEN
    RETURN NEXT format('ALTER INDEX %s ATTACH PARTITION %s', parent, qualified);
  END IF;
END
$$;
COMMENT ON FUNCTION idem.online_index_sql IS 'internal: statements that build a unique index online';

-- The first name that is free, or held by this table's invalid leftover.
CREATE FUNCTION idem.index_name_for(tbl regclass, label text, definition text) RETURNS text
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT candidate
  FROM pg_class t, format('%s_%s', t.relname, label) whole, generate_series(0, 99) n,
       concat(CASE WHEN octet_length(whole) <= 52 THEN whole
                   ELSE left(whole, CASE WHEN octet_length(whole) = length(whole) THEN 43 ELSE 10 END)
                        || '_' || left(encode(sha256(convert_to(whole || definition, 'UTF8')), 'hex'), 8) END,
              '_live_key', nullif(n, 0)) candidate
  WHERE t.oid = tbl AND (
    SELECT (i.indrelid = tbl AND NOT i.indisvalid) IS TRUE
    FROM pg_class c LEFT JOIN pg_index i ON i.indexrelid = c.oid
    WHERE c.relnamespace = t.relnamespace AND c.relname = candidate::name) IS NOT FALSE
  ORDER BY n LIMIT 1
$$;
COMMENT ON FUNCTION idem.index_name_for IS 'internal: a name for a new index over live rows';

CREATE FUNCTION idem.plan_unique(tbl regclass, columns name[], ignore_case boolean,
                                 nulls_distinct boolean, OUT elements text[], OUT live_test text,
                                 OUT label text, OUT definition text, OUT existing regclass)
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  marker idem.marker := idem.enabled_marker(tbl);
  uncovered text;
BEGIN
  PERFORM idem.require_value(tbl, 'tbl'), idem.require_value(columns, 'columns'),
          idem.require_value(ignore_case, 'ignore_case'),
          idem.require_value(nulls_distinct, 'nulls_distinct');
  IF marker.col IS NULL THEN
    PERFORM idem.fail('55000', format('table %s has no soft-delete marker', tbl),
                      format('Run SELECT idem_soft_delete_enable(%L).', tbl));
  ELSIF cardinality(columns) = 0 OR marker.col = ANY (columns) THEN
    PERFORM idem.fail('22023', format('invalid columns %s', columns),
                      'Name one column or more, and leave the marker out.');
  END IF;
  elements := ARRAY(
    SELECT CASE WHEN t.typcategory = 'S' AND ignore_case THEN idem.lowered(tbl, col) ELSE quote_ident(col) END
    FROM unnest(columns) WITH ORDINALITY c (col, n), idem.column_type(tbl, col) t ORDER BY n);

  SELECT coalesce(quote_ident(a.attname), 'an expression') INTO uncovered
  FROM pg_partition_tree(tbl) t JOIN pg_partitioned_table p ON p.partrelid = t.relid
  CROSS JOIN unnest(p.partattrs::int2[]) k
  LEFT JOIN pg_attribute a ON a.attrelid = t.relid AND a.attnum = k
  WHERE (quote_ident(a.attname) = ANY (elements)) IS NOT TRUE;
  IF FOUND THEN
    PERFORM idem.fail('0A000', format('a unique index on table %s must include %s, by which it is partitioned', tbl, uncovered),
                      'Add the partition key to columns, or keep the unique values in a table of their own.',
                      'Each partition has its own index, which cannot see the rows of the others.');
  END IF;

  live_test := marker.live_test;
  label := array_to_string(columns, '_') || CASE WHEN ignore_case THEN '_ci' ELSE '' END;
  definition := format('(%s)%s WHERE %s', array_to_string(elements, ', '),
                       CASE WHEN NOT nulls_distinct THEN ' NULLS NOT DISTINCT' END, live_test);
  SELECT i.indexrelid INTO existing FROM pg_index i
  WHERE CASE WHEN i.indrelid = tbl AND i.indnullsnotdistinct <> nulls_distinct
             THEN idem.index_elements(i.indexrelid) = elements
                  AND idem.covers_live_rows(i.indexrelid, marker.col, marker.live, NULL) END;
END
$$;
COMMENT ON FUNCTION idem.plan_unique IS 'internal: the index that idem_unique would build';

CREATE FUNCTION @extschema@.idem_unique(
    tbl regclass, columns name[], ignore_case boolean DEFAULT false,
    nulls_distinct boolean DEFAULT true,
    lock_timeout interval DEFAULT '2 s') RETURNS regclass
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
  plan record;
  chosen text;
  qualified text;
  duplicates text;
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout);
  plan := idem.plan_unique(tbl, columns, ignore_case, nulls_distinct);
  IF plan.existing IS NOT NULL THEN
    RETURN plan.existing;
  END IF;
  chosen := idem.index_name_for(tbl, plan.label, plan.definition);
  qualified := (SELECT format('%s.%I', relnamespace::regnamespace, chosen) FROM pg_class WHERE oid = tbl);
  -- Only the invalid leftover of a failed online build can have this name.
  IF to_regclass(qualified) IS NOT NULL THEN
    EXECUTE 'DROP INDEX ' || qualified;
  END IF;
  EXECUTE format('CREATE UNIQUE INDEX %I ON %s %s', chosen, tbl, plan.definition);
  RETURN qualified;
EXCEPTION WHEN unique_violation THEN
  EXECUTE format($sql$
    SELECT string_agg(twins, '; ') FROM (
      SELECT format('%%s in %%s rows', ROW(%1$s), count(*)) FROM %2$s
      WHERE %3$s AND (num_nulls(%1$s) = 0 OR NOT $1)
      GROUP BY %1$s HAVING count(*) > 1 ORDER BY count(*) DESC, 1 LIMIT 10) d (twins)$sql$,
    array_to_string(plan.elements, ', '), tbl, plan.live_test) INTO duplicates USING nulls_distinct;
  PERFORM idem.fail('23505', format('live rows of table %s have the same (%s)', tbl, array_to_string(plan.elements, ', ')),
                    'Delete or change all but one of each, and try again.',
                    'The most frequent are: ' || duplicates || '.');
END
$$;
COMMENT ON FUNCTION @extschema@.idem_unique IS 'builds a unique index over a table''s live rows';

CREATE FUNCTION @extschema@.idem_unique_sql(
    tbl regclass, columns name[], ignore_case boolean DEFAULT false,
    nulls_distinct boolean DEFAULT true) RETURNS SETOF text
  LANGUAGE sql STABLE
BEGIN ATOMIC
  SELECT idem.online_index_sql(tbl, p.label, p.definition)
  FROM idem.plan_unique(tbl, columns, ignore_case, nulls_distinct) p WHERE p.existing IS NULL;
END;
COMMENT ON FUNCTION @extschema@.idem_unique_sql IS 'the statements that build idem_unique''s index without blocking writers';

-- A replacement keeps apart every pair of live rows that the old index was meant to.
CREATE FUNCTION idem.replacement_for(old pg_index, marker idem.marker) RETURNS regclass
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT i.indexrelid FROM pg_index i
  WHERE i.indrelid = old.indrelid
    AND CASE WHEN i.indrelid = old.indrelid AND i.indexrelid <> old.indexrelid
                  AND i.indnullsnotdistinct >= old.indnullsnotdistinct AND marker.col IS NOT NULL
        THEN idem.covers_live_rows(i.indexrelid, marker.col, marker.live, old.indexrelid)
             AND idem.index_elements(i.indexrelid) <@ (idem.index_elements(old.indexrelid, marker.number) || ARRAY(
               SELECT idem.lowered(old.indrelid, a.attname)
               FROM idem.index_parts(old.indexrelid) p
               JOIN pg_attribute a ON a.attrelid = old.indrelid AND a.attnum = p.number
               WHERE p.element = quote_ident(a.attname))) END
  ORDER BY i.indexrelid LIMIT 1
$$;
COMMENT ON FUNCTION idem.replacement_for IS 'internal: a valid index over live rows that can take an index''s place';

CREATE FUNCTION idem.index_needed_by(old pg_index) RETURNS text LANGUAGE sql STABLE
RETURN coalesce(
  CASE WHEN (old).indisprimary THEN 'the primary key' WHEN (old).indisreplident THEN 'the replica identity'
       WHEN NOT (old).indimmediate THEN 'a deferrable constraint' END,
  (SELECT pg_catalog.format('foreign key %I of table %s', conname, conrelid::regclass)
   FROM pg_depend d JOIN pg_constraint c ON c.oid = d.objid
   WHERE d.refclassid = 'pg_class'::regclass::oid AND d.refobjid = (old).indexrelid
     AND d.classid = 'pg_constraint'::regclass::oid AND contype = 'f' ORDER BY conname LIMIT 1));
COMMENT ON FUNCTION idem.index_needed_by IS 'internal: what cannot do without a whole unique index';

CREATE FUNCTION @extschema@.idem_unique_retire(old_index regclass, lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
  old pg_index := (SELECT i FROM pg_index i WHERE i.indexrelid = old_index AND i.indisunique);
  tbl regclass := old.indrelid;
  old_name text := old_index;
  replacement regclass;
  predicate text;
BEGIN
  PERFORM idem.require_value(old_index, 'old_index');
  IF tbl IS NULL THEN
    PERFORM idem.fail('42809', format('%s is not a unique index', old_index),
                      'Pass the index_name that idem_audit gives.');
  END IF;
  PERFORM idem.begin_change(tbl, lock_timeout);
  -- The drop needs this lock anyway, and with it the replacement cannot go meanwhile.
  EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', tbl);
  IF idem.index_needed_by(old) IS NOT NULL THEN
    PERFORM idem.fail('2BP01', format('index %s is needed by %s', old_index, idem.index_needed_by(old)),
                      'An index over live rows cannot serve that. Base it on a key that is never reused.');
  END IF;
  replacement := idem.replacement_for(old, idem.likely_marker(old));
  IF replacement IS NULL THEN
    PERFORM idem.fail('55000', format('index %s has no valid replacement', old_index),
                      'Build one with the fix that idem_audit gives, or with idem_unique_sql. '
                      'If that failed, remove the duplicates among live rows and ask for the statements again.');
  END IF;
  EXECUTE coalesce((SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, conname) FROM pg_constraint
                    WHERE conindid = old_index AND contype = 'u'), 'DROP INDEX ' || old_name);
  predicate := (SELECT pg_get_expr(indpred, indrelid, true) FROM pg_index WHERE indexrelid = replacement);
  RAISE NOTICE 'index % has taken the place of %', replacement, old_name USING
    DETAIL = format('Write upserts as ON CONFLICT (%s) WHERE %s.',
                    array_to_string(idem.index_elements(replacement), ', '), predicate),
    HINT = format('A look-up uses the index only if it compares (%s) and has the condition %s.',
                  array_to_string(idem.index_elements(replacement), ', '), predicate);
END
$$;
COMMENT ON FUNCTION @extschema@.idem_unique_retire IS 'drops a faulty unique index, if a valid one has replaced it';

