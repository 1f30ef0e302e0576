CREATE FUNCTION @extschema@.idem_transition(
    tbl regclass, key jsonb, to_state text, from_state text DEFAULT NULL,
    changes jsonb DEFAULT NULL, version bigint DEFAULT NULL,
    ref text DEFAULT NULL, col name DEFAULT NULL,
    or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_transition IS 'moves a row to a state: applied, duplicate, already or passed / missing, deleted, stale or illegal';

CREATE FUNCTION idem.follow_machines() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_follow_machines';
COMMENT ON FUNCTION idem.follow_machines IS 'internal: holds a write to the table''s state machines, and announces it';

CREATE FUNCTION idem.check_announcing(tbl regclass, topic text) RETURNS void
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_check_announcing';
COMMENT ON FUNCTION idem.check_announcing IS 'internal: an error unless the table''s rows can be announced on the topic';

-- Null if the table has no such machine.
CREATE FUNCTION idem.find_machine(tbl regclass, col name) RETURNS idem.table_settings
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF col IS NULL AND (SELECT count(*) FROM idem.settings_of(tbl, 'machine')) > 1 THEN
    PERFORM idem.fail('42702', format('table %s has more than one state machine', tbl),
                      'Name its column with col.');
  END IF;
  RETURN (SELECT s FROM idem.settings_of(tbl, 'machine') s WHERE s.col = coalesce($2, s.col));
END
$$;
COMMENT ON FUNCTION idem.find_machine IS 'internal: the state machine on a column, or the table''s only one';

CREATE FUNCTION idem.get_machine(tbl regclass, col name) RETURNS idem.table_settings
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  machine idem.table_settings := idem.find_machine(coalesce(pg_partition_root(tbl), tbl), col);
BEGIN
  PERFORM idem.require_value(tbl, 'tbl');
  IF machine.col IS NULL THEN
    PERFORM idem.fail('55000', format('table %s has no state machine%s', tbl, ' on column "' || col || '"'),
                      'Define one with idem_machine_define.');
  END IF;
  RETURN machine;
END
$$;
COMMENT ON FUNCTION idem.get_machine IS 'internal: as find_machine, of a machine that must exist';

-- Gives every state a key, and spells each as the column does.
CREATE FUNCTION idem.complete_transitions(tbl regclass, col name, transitions jsonb, initial text[])
  RETURNS jsonb LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  type pg_type := idem.column_type(tbl, col);
  complete jsonb;
  state text;
BEGIN
  IF type.typcategory NOT IN ('S', 'E', 'B') AND type.oid::regtype <> ALL ('{int2,int4,int8}'::regtype[]) THEN
    PERFORM idem.fail('42804', format('column "%s" of type %s cannot hold states', col, type.oid::regtype),
                      'Use a text, enum, integer or boolean column.');
  ELSIF jsonb_typeof(transitions) <> 'object' OR transitions = '{}' OR transitions @?
      'strict $.* ? (@.type() != "array" || exists(@[*] ? (@.type() == "null" || @.type() == "array" || @.type() == "object")))' THEN
    PERFORM idem.fail('22023', format('invalid transitions %s', transitions),
                      'Give each state an array of the states that can follow it, as in {"pending": ["paid"]}.');
  END IF;
  SELECT jsonb_object_agg(name, to_jsonb(ARRAY(
           SELECT DISTINCT next COLLATE "C" FROM jsonb_array_elements_text(transitions -> name) next ORDER BY 1)))
  INTO complete
  FROM (SELECT jsonb_object_keys(transitions)
        UNION SELECT jsonb_array_elements_text(value) FROM jsonb_each(transitions)) states (name);

  FOR state IN SELECT jsonb_object_keys(complete) LOOP
    IF idem.as_stored(tbl, col, state) <> state THEN
      PERFORM idem.fail('22023', format('column "%s" would not hold state "%s" as written', col, state),
                        format('Write it as "%s".', idem.as_stored(tbl, col, state)));
    END IF;
  END LOOP;
  IF cardinality(initial) = 0 OR EXISTS (SELECT FROM unnest(initial) i WHERE (complete ? i) IS NOT TRUE) THEN
    PERFORM idem.fail('22023', format('invalid initial states %s', initial),
                      'Name states that transitions has, or pass null to let a row start in any.');
  END IF;
  RETURN complete;
END
$$;
COMMENT ON FUNCTION idem.complete_transitions IS 'internal: checks a state machine''s definition';

CREATE FUNCTION idem.refuse_strays(tbl regclass, col name, transitions jsonb) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  strays text;
BEGIN
  EXECUTE format('SELECT string_agg(quote_nullable(state), '', '') FROM ('
                 'SELECT DISTINCT %I::text COLLATE "C" FROM %s WHERE ($1 ? %1$I::text) IS NOT TRUE '
                 'ORDER BY 1 LIMIT 10) s (state)', col, tbl) INTO strays USING transitions;
  IF strays IS NOT NULL THEN
    PERFORM idem.fail('23514', format('rows of table %s are in states that the machine lacks: %s', tbl, strays),
                      'Update those rows first, or add their states, as in {"legacy": []}.');
  END IF;
END
$$;
COMMENT ON FUNCTION idem.refuse_strays IS 'internal: an error if a row is in none of these states';

CREATE FUNCTION @extschema@.idem_machine_define(
    tbl regclass, col name, transitions jsonb,
    initial text[] DEFAULT NULL, topic text DEFAULT NULL,
    lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
  defined idem.table_settings;
  options jsonb;
  redriven text;
  scan_start timestamptz;
  is_scan_short boolean;
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout), idem.require_value(col, 'col'),
          idem.require_value(transitions, 'transitions');
  transitions := idem.complete_transitions(tbl, col, transitions, initial);
  IF topic IS NOT NULL THEN
    PERFORM idem.check_announcing(tbl, topic);
  END IF;
  options := jsonb_strip_nulls(
    jsonb_build_object('transitions', transitions, 'initial', initial, 'topic', topic));
  defined := idem.find_machine(tbl, col);
  IF defined.options = options AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = tbl AND tgname = '!idem_machine') THEN
    RETURN;
  END IF;

  SELECT s.options ->> 'state' INTO redriven FROM idem.settings_of(tbl, 'redrive') s
  WHERE s.col = $2 AND NOT transitions ? (s.options ->> 'state');
  IF FOUND THEN
    PERFORM idem.fail('55000', format('state "%s" has a redrive', redriven),
                      'Keep the state, or call idem_redrive_drop first.');
  END IF;
  -- Before the lock, so that writers do not wait for a long scan.
  scan_start := clock_timestamp();
  PERFORM idem.refuse_strays(tbl, col, transitions);
  is_scan_short := clock_timestamp() - scan_start <= lock_timeout;

  PERFORM idem.put_setting(tbl, col, 'machine', options,
    coalesce(split_part(defined.trigger_name, ' (', 1),
             (SELECT 'idem_machine ' || min(n) FROM generate_series(1, 1600) n
              WHERE n::text <> ALL (ARRAY(SELECT split_part(s.trigger_name, ' ', 2)
                                          FROM idem.settings_of($1, 'machine') s)))),
    'idem_machine_drop');
  -- Triggers fire in order of name, and this one must announce a change before another builds on it.
  EXECUTE format('CREATE OR REPLACE TRIGGER "!idem_machine" AFTER INSERT OR UPDATE OR DELETE ON %s '
                 'FOR EACH ROW EXECUTE FUNCTION idem.follow_machines()', tbl);
  -- For what was written meanwhile.
  IF is_scan_short THEN
    PERFORM idem.refuse_strays(tbl, col, transitions);
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_machine_define IS 'binds every writer of a column to a state machine';

CREATE FUNCTION @extschema@.idem_machine_drop(
    tbl regclass, col name DEFAULT NULL,
    lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
DECLARE
  machine idem.table_settings;
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout);
  machine := idem.find_machine(tbl, col);
  PERFORM idem.drop_redrive(s) FROM idem.settings_of(tbl, 'redrive') s WHERE s.col = machine.col;
  PERFORM idem.drop_triggers(tbl, ARRAY[machine.trigger_name]);
  IF NOT EXISTS (SELECT FROM idem.settings_of(tbl, 'machine')) THEN
    PERFORM idem.drop_triggers(tbl, '{!idem_machine}');
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_machine_drop IS 'removes a state machine and its redrives';

-- States get numbered ids, since their names may be anything.
CREATE FUNCTION @extschema@.idem_machine_diagram(tbl regclass, col name DEFAULT NULL) RETURNS text
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  WITH machine AS (SELECT options FROM idem.get_machine(tbl, col)),
  states AS (
    SELECT key AS name, value AS next, coalesce((SELECT options -> 'initial' FROM machine) ? key, false) AS is_initial,
           CASE WHEN key ~ '^[A-Za-z][A-Za-z0-9_]*$' AND key !~* '^(state|note|class|classDef|direction|default|style|click|scale|as|s[0-9]+)$'
                THEN key ELSE 's' || row_number() OVER (ORDER BY key COLLATE "C") END AS id
    FROM machine, jsonb_each(options -> 'transitions'))
  SELECT concat_ws(E'\n    ', 'stateDiagram-v2', string_agg(line, E'\n    ' ORDER BY part, line COLLATE "C"))
  FROM (
    SELECT 1, format('state "%s" as %s', (
             SELECT string_agg(CASE WHEN c ~ '[[:alnum:] _.-]' OR ascii(c) > 127 THEN c
                                    ELSE '#' || ascii(c) || ';' END, '' ORDER BY n)
             FROM string_to_table(name, NULL) WITH ORDINALITY t (c, n)), id)
    FROM states WHERE id <> name
    UNION ALL SELECT 2, '[*] --> ' || id FROM states WHERE is_initial
    UNION ALL SELECT 3, id || ' --> ' || ((SELECT jsonb_object_agg(name, id) FROM states) ->> target)
    FROM states, jsonb_array_elements_text(next) target
    UNION ALL SELECT 4, id || ' --> [*]' FROM states WHERE next = '[]'
  ) lines (part, line)
$$;
COMMENT ON FUNCTION @extschema@.idem_machine_diagram IS 'draws a state machine in Mermaid';

