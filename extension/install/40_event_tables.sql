-- The columns are in the order of src/store/events/event.hpp.
CREATE TABLE idem.event (
  seq bigint NOT NULL,
  created_at timestamptz NOT NULL,
  id uuid NOT NULL,
  topic text COLLATE "C" NOT NULL,
  key text COLLATE "C",
  payload text,
  payload_bytes bytea,
  headers jsonb,
  PRIMARY KEY (topic, seq)
) USING heap WITH (vacuum_truncate = off);  -- Truncation would lock writers out.
COMMENT ON TABLE idem.event IS 'the queue: a row for each undelivered event that has not failed';

-- The arrays, and the bytes of loans, have an element for each event; see src/store/events/lease_table.hpp.
CREATE TABLE idem.event_lease (
  id bigint PRIMARY KEY,
  taken_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL,
  topic text COLLATE "C" NOT NULL,
  loans bytea NOT NULL,
  seqs bigint[] NOT NULL,
  key_hashes bigint[] NOT NULL,
  attempts int[] NOT NULL
) USING heap;
CREATE INDEX event_lease_topic_idx ON idem.event_lease (topic, taken_at);
COMMENT ON TABLE idem.event_lease IS 'each row has some of the events that one fetch took from a topic''s queue';

-- See src/store/events/parked_table.hpp.
CREATE TABLE idem.parked_event (
  seq bigint NOT NULL,
  created_at timestamptz NOT NULL,
  id uuid PRIMARY KEY,
  topic text COLLATE "C" NOT NULL,
  key text COLLATE "C",
  payload text,
  payload_bytes bytea,
  headers jsonb,
  ready_at timestamptz NOT NULL,
  due_at timestamptz,
  receipt bigint,
  rejected_since timestamptz,
  check_at timestamptz,
  pause_microseconds bigint,
  attempts int NOT NULL,
  schedule uuid,
  last_error text,
  origin text COLLATE "C"
) USING heap WITH (vacuum_truncate = off);
CREATE INDEX parked_event_due_idx ON idem.parked_event (topic, due_at);
CREATE INDEX parked_event_key_idx ON idem.parked_event (key, topic) WHERE key IS NOT NULL;
CREATE INDEX parked_event_receipt_idx ON idem.parked_event (receipt) WHERE receipt IS NOT NULL;
CREATE INDEX parked_event_check_idx ON idem.parked_event (check_at) WHERE check_at IS NOT NULL;
CREATE INDEX parked_event_schedule_idx ON idem.parked_event (schedule) WHERE schedule IS NOT NULL;
COMMENT ON TABLE idem.parked_event IS 'a row for each event that is delayed, failing, dead or unconfirmed';

CREATE TABLE idem.event_schedule (
  id uuid PRIMARY KEY,
  definition uuid NOT NULL,
  identity uuid NOT NULL,
  naming uuid NOT NULL  -- Of the names that the identity and the payload were written with.
) USING heap;
CREATE INDEX event_schedule_identity_idx ON idem.event_schedule (definition, identity);
COMMENT ON TABLE idem.event_schedule IS 'a row for each repeating event that has not been cancelled';

