CREATE FUNCTION @extschema@.idem_token_issue(
    scope text, subject text DEFAULT NULL, intent text DEFAULT NULL,
    ttl interval DEFAULT '1 hour')
  RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_token_issue IS 'returns a new token that can be spent once';

-- The cost makes the planner test a WHERE clause's other conditions first.
CREATE FUNCTION @extschema@.idem_token_consume(
    scope text, token text, subject text DEFAULT NULL,
    or_fail boolean DEFAULT true)
  RETURNS text LANGUAGE c COST 200 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_token_consume IS 'spends a token: consumed, or else used, expired or unknown';

CREATE FUNCTION @extschema@.idem_token_key(scope text, token text, subject text DEFAULT NULL)
  RETURNS text LANGUAGE c AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION @extschema@.idem_token_key IS 'returns the request key that a token stands for, spending nothing';

