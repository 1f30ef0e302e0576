-- The database that relays deliver to.
CREATE TABLE delivery (position bigint GENERATED ALWAYS AS IDENTITY, event bigint NOT NULL);

CREATE FUNCTION handle(topic text, payload jsonb, headers jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  event bigint;
BEGIN
  IF topic = 'order' THEN
    event := -(4 * (payload #>> '{key,id}')::bigint +
               array_position('{paid,shipped,cancelled}', payload ->> 'new_state'));
  ELSE
    event := payload;
  END IF;
  IF (headers ->> 'refuse-until')::timestamptz > clock_timestamp() THEN
    RAISE 'not yet';
  END IF;
  INSERT INTO delivery (event) VALUES (event);
END $$;
