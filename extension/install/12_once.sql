CREATE FUNCTION idem.plan_once(internal) RETURNS internal
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idem_plan_once';
COMMENT ON FUNCTION idem.plan_once IS 'internal: planner support for idem_once';

-- The cost makes the planner test a WHERE clause's other conditions first.
CREATE FUNCTION @extschema@.idem_once(scope text, key text, ttl interval DEFAULT '7 days')
  RETURNS boolean LANGUAGE c COST 200 SUPPORT idem.plan_once AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_once IS 'true the first time that a key is seen';

CREATE FUNCTION idem.plan_once_each(internal) RETURNS internal
  LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'idem_plan_once_each';
COMMENT ON FUNCTION idem.plan_once_each IS 'internal: planner support for idem_once_each';

CREATE FUNCTION idem.once_each_fixed(scope text, keys text[], ttl interval)
  RETURNS SETOF text LANGUAGE c ROWS 100 AS 'MODULE_PATHNAME', 'idem_once_each_fixed';
COMMENT ON FUNCTION idem.once_each_fixed IS 'internal: idem_once_each, with one answer for the whole statement';

CREATE FUNCTION @extschema@.idem_once_each(scope text, keys text[], ttl interval DEFAULT '7 days')
  RETURNS SETOF text LANGUAGE c ROWS 100 SUPPORT idem.plan_once_each AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_once_each IS 'returns the keys of a batch that are seen for the first time';

