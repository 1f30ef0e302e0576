CREATE TYPE idem.row_result AS (outcome text, version bigint, data jsonb);
COMMENT ON TYPE idem.row_result IS 'the answer of a guarded write';

CREATE FUNCTION @extschema@.idem_get(tbl regclass, key jsonb, or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_get IS 'reads a row and its version, locking no row: found / missing or deleted';

CREATE FUNCTION @extschema@.idem_update(
    tbl regclass, key jsonb, version bigint, changes jsonb,
    or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_update IS 'changes a row if it still has the version: applied / stale, missing or deleted';

CREATE FUNCTION @extschema@.idem_insert(
    tbl regclass, fields jsonb, unique_by name[] DEFAULT NULL,
    compare name[] DEFAULT NULL, or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_insert IS 'inserts a row or gets the one that is there: applied or exists / mismatch';

CREATE FUNCTION @extschema@.idem_delete(
    tbl regclass, key jsonb, version bigint DEFAULT NULL,
    max_rows int DEFAULT 1, or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_delete IS 'deletes a row, softly if the table has a marker: applied, missing or deleted / stale';

CREATE FUNCTION @extschema@.idem_lock_row(
    tbl regclass, key jsonb, expect jsonb DEFAULT NULL,
    wait interval DEFAULT '5 s', or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_lock_row IS 'locks a row that has the expected values: locked / stale, missing, deleted or busy';

CREATE FUNCTION @extschema@.idem_adjust(
    tbl regclass, key jsonb, col name, delta numeric, ref text,
    min numeric DEFAULT 0, max numeric DEFAULT NULL,
    ttl interval DEFAULT @extschema@.idem_forever(), or_fail boolean DEFAULT true)
  RETURNS SETOF idem.row_result LANGUAGE c ROWS 1 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_adjust IS 'moves a stock or a balance once for each ref: applied or duplicate / mismatch, refused, missing or deleted';

CREATE FUNCTION idem.is_ref_unspent(space "char", column_id bigint, ref text, VARIADIC "any")
  RETURNS boolean LANGUAGE c COST 200 AS 'MODULE_PATHNAME', 'idem_is_ref_unspent';
COMMENT ON FUNCTION idem.is_ref_unspent IS 'internal: the test of a ref inside a guarded write';

CREATE TYPE idem.column_pointer;
CREATE FUNCTION idem.column_pointer_in(cstring) RETURNS idem.column_pointer
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idem_column_pointer_in';
COMMENT ON FUNCTION idem.column_pointer_in IS 'internal: reads schema.table.column';
CREATE FUNCTION idem.column_pointer_out(idem.column_pointer) RETURNS cstring
  LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'idem_column_pointer_out';
COMMENT ON FUNCTION idem.column_pointer_out IS 'internal: writes schema.table.column';
CREATE TYPE idem.column_pointer (
  INPUT = idem.column_pointer_in, OUTPUT = idem.column_pointer_out, LIKE = bigint);
COMMENT ON TYPE idem.column_pointer IS 'internal: what regclass is for a table, for a column';
CREATE CAST (idem.column_pointer AS bigint) WITHOUT FUNCTION;
CREATE CAST (bigint AS idem.column_pointer) WITHOUT FUNCTION;

-- Transactions that use a column for the first time each add the same row, and none has to wait.
CREATE TABLE idem.column_id (
  entry uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  col idem.column_pointer NOT NULL,
  id bigint NOT NULL,
  key idem.column_pointer[] NOT NULL,
  spellings text[] NOT NULL  -- See src/rows/spelling.hpp. Empty once an enum's label was renamed.
);
COMMENT ON TABLE idem.column_id IS 'the lasting ids under which each column''s refs were spent, and the key that named the rows';

CREATE FUNCTION @extschema@.idem_forget_lost_refs(tbl regclass) RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_forget_lost_refs IS 'gives up the refs that were spent under a key that has lost a column, or changed its type';

CREATE FUNCTION idem.raise_version() RETURNS trigger
  LANGUAGE c AS 'MODULE_PATHNAME', 'idem_raise_version';
COMMENT ON FUNCTION idem.raise_version IS 'internal: raises a row''s version by one';

CREATE FUNCTION idem.enable_version(tbl regclass, col name) RETURNS boolean
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  enabled name := (SELECT s.col FROM idem.settings_of(tbl, 'version') s);
  has_nulls boolean := false;
BEGIN
  PERFORM idem.require_value(col, 'col');
  IF enabled <> col THEN
    PERFORM idem.fail('55000', format('table %s already has the version column "%s"', tbl, enabled),
                      'Call idem_version_disable first.');
  ELSIF enabled = col AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = tbl AND tgname = 'idem_version') THEN
    RETURN false;
  ELSIF (idem.find_column(tbl, col)).attnum IS NULL THEN
    EXECUTE format('ALTER TABLE %s ADD COLUMN %I bigint NOT NULL DEFAULT 1', tbl, col);
  ELSIF (idem.column_type(tbl, col)).oid::regtype <> ALL ('{int2,int4,int8}'::regtype[]) THEN
    PERFORM idem.fail('42804', format('column "%s" of table %s is not an integer', col, tbl),
                      'Name a smallint, integer or bigint column, or one that is to be added.');
  ELSIF NOT (idem.find_column(tbl, col)).attnotnull THEN
    -- Before the lock, so that writers do not wait for a scan that finds nothing.
    EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %I IS NULL)', tbl, col) INTO has_nulls;
  END IF;
  PERFORM idem.put_setting(tbl, col, 'version', '{}', 'idem_version', 'idem_version_disable');
  EXECUTE format('CREATE OR REPLACE TRIGGER idem_version BEFORE %s ON %s '
                 'FOR EACH ROW EXECUTE FUNCTION idem.raise_version()',
                 CASE WHEN a.attnotnull AND a.atthasdef THEN 'UPDATE' ELSE 'INSERT OR UPDATE' END, tbl)
    FROM idem.find_column(tbl, col) a;
  RETURN has_nulls;
END
$$;
COMMENT ON FUNCTION idem.enable_version IS 'internal: sets a version column up, and says whether it holds nulls';

-- search_path stays the caller's, which the table's own triggers may rely on.
CREATE FUNCTION @extschema@.idem_version_enable(
    tbl regclass, col name DEFAULT 'version',
    lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE plpgsql SET lock_timeout = '2s' AS $$
BEGIN
  PERFORM idem.begin_change(tbl, lock_timeout);
  IF idem.enable_version(tbl, col) THEN
    EXECUTE pg_catalog.format('UPDATE %s SET %I = 1 WHERE %2$I IS NULL'::pg_catalog.text, tbl, col);
  END IF;
END
$$;
COMMENT ON FUNCTION @extschema@.idem_version_enable IS 'adds or adopts a version column, which every UPDATE then raises';

CREATE FUNCTION @extschema@.idem_version_disable(tbl regclass, lock_timeout interval DEFAULT '2 s') RETURNS void
  LANGUAGE sql SET search_path = pg_catalog, pg_temp SET lock_timeout = '2s' AS $$
  SELECT idem.begin_change(tbl, lock_timeout);
  SELECT idem.drop_triggers(
    tbl, ARRAY(SELECT s.trigger_name FROM idem.settings_of(tbl, 'version') s) || 'idem_version'::name);
$$;
COMMENT ON FUNCTION @extschema@.idem_version_disable IS 'stops raising a table''s version; the column stays';

