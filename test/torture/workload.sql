-- The application under test. Each function takes a call, and the id of the transaction that makes
-- it, and returns an answer; history.hpp records both. A response is the id of the transaction that
-- did the work.
CREATE TYPE call AS (key bigint, argument bigint, detail bigint, text text, transaction bigint);
CREATE TYPE answer AS (outcome text, value bigint, extra bigint, text text);

CREATE FUNCTION answer(outcome text, value bigint DEFAULT 0, extra bigint DEFAULT 0,
                       text text DEFAULT '')
  RETURNS answer LANGUAGE sql
  RETURN (outcome, coalesce(value, 0), coalesce(extra, 0), text)::answer;

-- A row here shows that a transaction committed, whatever its client heard.
CREATE TABLE journal (transaction bigint NOT NULL);
CREATE TABLE account (id bigint PRIMARY KEY, balance bigint NOT NULL);
CREATE TABLE fenced (name bigint PRIMARY KEY, writes bigint NOT NULL);

---- Requests

-- argument: which of the key's requests this is. detail: milliseconds to wait for a holder.
CREATE FUNCTION request(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  got record;
BEGIN
  SELECT outcome, response INTO got
  FROM idem_claim('request', c.key::text, to_jsonb(c.argument), wait => c.detail * interval '1 ms');
  IF got.outcome <> 'claimed' THEN
    RETURN answer(got.outcome, got.response::bigint);
  END IF;
  PERFORM idem_complete('request', c.key::text, c.transaction);
  RETURN answer(got.outcome, c.transaction);
END $$;

CREATE FUNCTION look_up(c call) RETURNS answer LANGUAGE sql
  RETURN (SELECT answer(outcome, response::bigint) FROM idem_lookup('request', (c).key::text));

CREATE FUNCTION amount_of(key bigint) RETURNS bigint LANGUAGE sql RETURN 1 + key % 97;

-- Nothing but the caller's claim keeps this from happening twice. Returns the amount moved.
CREATE FUNCTION move_money(key bigint, payer bigint, payee bigint) RETURNS bigint
  LANGUAGE plpgsql AS $$
BEGIN
  UPDATE account SET balance = balance - amount_of(key)
  WHERE id = payer AND balance >= amount_of(key);
  IF NOT FOUND THEN
    RETURN 0;
  END IF;
  UPDATE account SET balance = balance + amount_of(key) WHERE id = payee;
  RETURN amount_of(key);
END $$;

-- argument: the payer. detail: the payee. client::run pays under the same keys.
CREATE FUNCTION pay(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  got record;
  moved bigint;
BEGIN
  SELECT outcome, response_bytes INTO got FROM idem_claim('payment', c.key::text);
  IF got.outcome <> 'claimed' THEN
    RETURN answer(got.outcome, encode(got.response_bytes, 'escape')::bigint);
  END IF;
  moved := move_money(c.key, c.argument, c.detail);
  PERFORM idem_complete('payment', c.key::text, c.transaction::text::bytea);
  RETURN answer(got.outcome, c.transaction, moved);
END $$;

CREATE FUNCTION once(c call) RETURNS answer LANGUAGE plpgsql AS $$
BEGIN
  RETURN answer(idem_once('message', c.key::text)::text);
END $$;

-- Its keys expire, and are purged, while they are in use. Returns the clock before and after.
CREATE FUNCTION once_briefly(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  before bigint := extract(epoch FROM clock_timestamp()) * 1000000;
  is_new boolean := idem_once('brief', c.key::text, c.argument * interval '1 microsecond');
BEGIN
  RETURN answer(is_new::text, before, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint);
END $$;

---- Requests of several transactions. A claim returns its attempt and the last step done.

CREATE FUNCTION claim_steps(c call) RETURNS answer LANGUAGE sql
  RETURN (SELECT answer(outcome, coalesce(attempt, response::bigint), step::bigint)
          FROM idem_claim('steps', (c).key::text, lease => '15 ms'));

CREATE FUNCTION take_over(c call) RETURNS answer LANGUAGE sql
  RETURN (SELECT answer(outcome, coalesce(attempt, response::bigint), step::bigint)
          FROM idem_takeover('steps', (c).key::text));

-- argument: the attempt. detail: the step, of which the third is the last.
CREATE FUNCTION do_step(c call) RETURNS answer LANGUAGE plpgsql AS $$
BEGIN
  IF c.detail < 3 THEN
    PERFORM idem_checkpoint('steps', c.key::text, c.detail::text, attempt => c.argument::int);
  ELSE
    PERFORM idem_complete('steps', c.key::text, c.transaction, attempt => c.argument::int);
  END IF;
  RETURN answer('done', c.transaction);
EXCEPTION WHEN SQLSTATE 'ID001' THEN
  RETURN answer('not_held');
END $$;

CREATE FUNCTION keep_or_release(c call) RETURNS answer LANGUAGE plpgsql AS $$
BEGIN
  IF c.transaction % 2 = 0 THEN
    PERFORM idem_renew('steps', c.key::text, attempt => c.argument::int);
  ELSE
    PERFORM idem_release('steps', c.key::text, c.argument::int);
  END IF;
  RETURN answer('done');
EXCEPTION WHEN SQLSTATE 'ID001' THEN
  RETURN answer('not_held');
END $$;

---- Tokens and barriers

-- The key is the token's intent. A negative key is a token without one.
CREATE FUNCTION issue_token(c call) RETURNS answer LANGUAGE sql
  RETURN answer('issued', text => idem_token_issue('form', 'user', CASE WHEN (c).key >= 0
                                                                        THEN (c).key::text END));

CREATE FUNCTION consume_token(c call) RETURNS answer LANGUAGE sql
  RETURN answer(idem_token_consume('form', (c).text, 'user', or_fail => false));

-- argument: a barrier_op. Even keys are sagas.
CREATE FUNCTION barrier(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  ops text[] := CASE c.key % 2 WHEN 0 THEN '{action,compensate}' ELSE '{try,cancel,confirm}' END;
BEGIN
  RETURN answer(idem_barrier(c.key::text, 'branch', ops[c.argument + 1]));
EXCEPTION WHEN SQLSTATE 'ID003' THEN
  RETURN answer('refused');
END $$;

---- Locks. argument: the fence.

CREATE FUNCTION acquire(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  fence bigint := idem_lock_acquire(c.key::text, c.transaction::text, '25 ms',
                                    wait => c.detail * interval '1 ms');
BEGIN
  RETURN answer(CASE WHEN fence IS NULL THEN 'busy' ELSE 'acquired' END, fence);
END $$;

-- A read and a write that only the lock keeps together. detail: milliseconds between them.
CREATE FUNCTION write_fenced(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  raised bigint;
BEGIN
  PERFORM idem_lock_check(c.key::text, c.argument);
  raised := coalesce((SELECT writes FROM fenced WHERE name = c.key), 0) + 1;
  PERFORM pg_sleep(c.detail / 1000.0);
  INSERT INTO fenced VALUES (c.key, raised) ON CONFLICT (name) DO UPDATE SET writes = raised;
  RETURN answer('held', raised);
EXCEPTION WHEN SQLSTATE 'ID002' THEN
  RETURN answer('lost');
END $$;

CREATE FUNCTION renew_or_unlock(c call) RETURNS answer LANGUAGE sql
  RETURN answer(CASE WHEN CASE (c).transaction % 4
                            WHEN 0 THEN idem_lock_renew((c).key::text, (c).argument)
                            ELSE idem_lock_release((c).key::text, (c).argument) END
                     THEN 'held' ELSE 'lost' END);

---- Events. The key is the event's number, and text its id.

-- argument: the stream, or 0 for a delayed event without a key. detail: 1 to make it checkable.
CREATE FUNCTION emit(c call) RETURNS answer LANGUAGE plpgsql AS $$
BEGIN
  RETURN answer('emitted', text => idem_emit(
    'stream.' || c.argument % 3, c.key, nullif(c.argument, 0)::text, checkable => c.detail = 1,
    -- A few are refused at first, and so hold back their stream.
    headers => CASE c.key % 2503 WHEN 0 THEN
                 jsonb_build_object('refuse-until', clock_timestamp() + interval '500 ms') END,
    delay => CASE c.argument WHEN 0 THEN interval '50 ms' ELSE '0' END));
END $$;

CREATE FUNCTION resolve(c call) RETURNS answer LANGUAGE sql
  RETURN answer(idem_event_resolve((c).text));

CREATE FUNCTION prepare_half(c call) RETURNS answer LANGUAGE sql
  RETURN answer('prepared', text => idem_event_prepare('half', (c).key, 'shop',
                                                       check_after => '20 ms'));

CREATE FUNCTION mark(c call) RETURNS answer LANGUAGE plpgsql AS $$
BEGIN
  PERFORM idem_event_mark(c.text);
  RETURN answer('emitted');
EXCEPTION WHEN SQLSTATE 'ID003' THEN
  RETURN answer('refused');
END $$;

-- detail: 1 to confirm it.
CREATE FUNCTION settle_half(c call) RETURNS answer LANGUAGE plpgsql AS $$
BEGIN
  IF c.detail = 1 THEN
    PERFORM idem_event_confirm(c.text);
  ELSE
    PERFORM idem_event_cancel(c.text);
  END IF;
  RETURN answer('settled');
END $$;

---- Guarded rows

CREATE TABLE document (id bigint PRIMARY KEY, edits bigint NOT NULL DEFAULT 0);
CREATE TABLE orders (id bigint PRIMARY KEY, state text NOT NULL DEFAULT 'new');
SELECT idem_version_enable('document');
SELECT idem_machine_define('orders', 'state', '{"new": ["paid", "cancelled"], "paid": ["shipped"]}',
                           initial => '{new}', topic => 'order');

-- As pay, guarded by the movement's ref.
CREATE FUNCTION transfer(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  debit text := outcome FROM idem_adjust('account', jsonb_build_object('id', c.argument), 'balance',
                                         -amount_of(c.key), 'debit ' || c.key, or_fail => false);
  credit text;
BEGIN
  IF debit NOT IN ('applied', 'duplicate') THEN
    RETURN answer(debit);
  END IF;
  credit := outcome FROM idem_adjust('account', jsonb_build_object('id', c.detail), 'balance',
                                     amount_of(c.key), 'credit ' || c.key);
  RETURN answer(CASE credit WHEN debit THEN debit ELSE debit || ' and ' || credit END);
END $$;

-- Returns the version that it was told and the one that it read, both counted from 0.
CREATE FUNCTION edit(c call) RETURNS answer LANGUAGE plpgsql AS $$
DECLARE
  read document := document FROM document WHERE id = c.key;
BEGIN
  RETURN (SELECT answer(outcome, version - 1, read.version - 1)
          FROM idem_update('document', jsonb_build_object('id', c.key), read.version,
                           jsonb_build_object('edits', read.edits + 1), or_fail => false));
END $$;

CREATE FUNCTION place_order(c call) RETURNS answer LANGUAGE sql
  RETURN (SELECT answer(outcome) FROM idem_insert('orders', jsonb_build_object('id', (c).key)));

-- argument: an order_state.
CREATE FUNCTION move_order(c call) RETURNS answer LANGUAGE sql
  RETURN (SELECT answer(outcome)
          FROM idem_transition('orders', jsonb_build_object('id', (c).key),
                               ('{paid,shipped,cancelled}'::text[])[(c).argument],
                               or_fail => false));
