-- The cost makes the planner test a WHERE clause's other conditions first.
CREATE FUNCTION @extschema@.idem_barrier(gid text, branch text, op text, ttl interval DEFAULT @extschema@.idem_forever())
  RETURNS text LANGUAGE c COST 200 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_barrier IS 'guards a step of a saga or a try-confirm-cancel: run, duplicate or skip';

