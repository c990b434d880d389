/**
 * Every operation is one call of a function. That takes one round trip, holds no lock while the network is waited
 * for, and keeps its plans behind a pooler, where prepared statements do not work.
 *
 * A plan that was made for an empty table must still do for a full one. So scans always go by index, and `IS TRUE`
 * and the condition of the index on `jobs` keep a lookup by key from taking an index on a time.
 *
 * A wait for a lock ends before our own deadline, or each query that we gave up on would keep a process of Postgres.
 */
const FUNCTION = `LANGUAGE plpgsql SET search_path FROM CURRENT SET lock_timeout = '1s' SET jit = off
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off`;

const TABLES_1 = `
-- Any role may listen on any channel, so the channels' names come from a salt that only ours can read.
CREATE TABLE mcp_mount_version (version integer PRIMARY KEY, salt uuid NOT NULL DEFAULT gen_random_uuid());
INSERT INTO mcp_mount_version VALUES (1);

CREATE TABLE records (
  key text COLLATE "C" PRIMARY KEY,
  owner text COLLATE "C",
  field_count integer NOT NULL,
  bytes bigint NOT NULL,
  expires_at timestamptz NOT NULL
);
CREATE INDEX ON records (expires_at);

CREATE TABLE fields (
  key text COLLATE "C",
  id text COLLATE "C",
  name text NOT NULL,
  value text NOT NULL,
  PRIMARY KEY (key, id)
);
-- Compression is slow, and other writes of the same caller would wait for it.
ALTER TABLE fields ALTER value SET STORAGE EXTERNAL;

CREATE TABLE quotas (owner text COLLATE "C" PRIMARY KEY, bytes bigint NOT NULL);

CREATE TABLE counters (key text COLLATE "C" PRIMARY KEY, count bigint NOT NULL, expires_at timestamptz NOT NULL);
CREATE INDEX ON counters (expires_at);

-- While a worker has a job, run_at is when its lock runs out.
CREATE TABLE jobs (
  queue text COLLATE "C",
  id text COLLATE "C",
  data text NOT NULL,
  owner text COLLATE "C",
  lock text,
  run_at timestamptz NOT NULL,
  PRIMARY KEY (id, queue)
);
CREATE INDEX ON jobs (queue, run_at) WHERE run_at < 'infinity';`;

const RECORDS_1 = `
-- Gives a field of each record, or all of them for a null. Values that are together over _max_bytes are left out.
CREATE FUNCTION read_fields(_keys text[], _ids text[], _max_bytes bigint)
RETURNS TABLE (place integer, name text, value text, bytes bigint) ${FUNCTION} AS $$
BEGIN
  FOR i IN 1 .. cardinality(_keys) LOOP
    IF _ids[i] IS NULL THEN
      RETURN QUERY SELECT i - 1, f.name, CASE WHEN r.bytes <= _max_bytes THEN f.value END, r.bytes
        FROM records r, fields f WHERE r.key = _keys[i] AND (r.expires_at > now()) IS TRUE AND f.key = _keys[i];
    ELSE
      RETURN QUERY SELECT i - 1, '', CASE WHEN octet_length(f.value) <= _max_bytes THEN f.value END,
          octet_length(f.value)::bigint
        FROM records r, fields f WHERE r.key = _keys[i] AND (r.expires_at > now()) IS TRUE AND f.key = _keys[i] AND f.id = _ids[i];
    END IF;
  END LOOP;
END $$;

-- The caller has locked the records, and deletes the quotas that this empties.
CREATE FUNCTION drop_records(_keys text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  freed record;
BEGIN
  DELETE FROM fields WHERE key = ANY (_keys);
  FOR freed IN
    WITH dropped AS (DELETE FROM records WHERE key = ANY (_keys) RETURNING owner, bytes)
    SELECT owner, sum(bytes) AS bytes FROM dropped WHERE owner IS NOT NULL GROUP BY owner ORDER BY owner
  LOOP
    UPDATE quotas SET bytes = bytes - freed.bytes WHERE owner = freed.owner;
  END LOOP;
END $$;

-- A null among the values means that the field is absent.
CREATE TYPE record_update AS (
  key text, when_ids text[], when_values text[], ids text[], names text[], new_values text[],
  clear boolean, max_fields integer, ttl_ms float8, owner text, quota bigint
);

-- Gives 'written', 'unmet' or 'quota'. The caller has locked the record and the quotas.
-- The sizes 256 and 96 are about what Postgres spends on a record and on a field, beside their text.
CREATE FUNCTION update_record(u record_update) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  before records;
  after records;
  field record;
  unmatched integer := cardinality(array_remove(u.when_values, NULL));
  charge bigint;
BEGIN
  SELECT * INTO before FROM records WHERE key = u.key;
  IF before.expires_at <= now() THEN
    PERFORM drop_records(ARRAY[u.key]);
    before := NULL;
  END IF;
  after := CASE WHEN before.key IS NULL OR u.clear THEN (u.key, before.owner, 0, 256, NULL)::records ELSE before END;

  IF before.key IS NOT NULL THEN
    FOR field IN
      SELECT id, 96 + octet_length(name) + octet_length(value) AS bytes,
        value = u.when_values[array_position(u.when_ids, id)] AS is_expected
      FROM fields WHERE key = u.key AND id = ANY (u.when_ids || u.ids)
    LOOP
      IF field.is_expected THEN unmatched := unmatched - 1;
      ELSIF field.id = ANY (u.when_ids) THEN RETURN 'unmet';
      END IF;
      CONTINUE WHEN u.clear OR field.id <> ALL (u.ids);
      after.field_count := after.field_count - 1;
      after.bytes := after.bytes - field.bytes;
    END LOOP;
  END IF;
  FOR i IN 1 .. cardinality(u.ids) LOOP
    CONTINUE WHEN u.new_values[i] IS NULL;
    after.field_count := after.field_count + 1;
    after.bytes := after.bytes + 96 + octet_length(u.names[i]) + octet_length(u.new_values[i]);
  END LOOP;
  IF unmatched > 0 OR after.field_count > u.max_fields AND after.field_count > coalesce(before.field_count, 0) THEN
    RETURN 'unmet';
  END IF;
  IF after.field_count = 0 THEN
    PERFORM drop_records(ARRAY[u.key]);
    RETURN 'written';
  END IF;

  after.expires_at := coalesce(now() + u.ttl_ms * interval '1 ms', before.expires_at, 'infinity');
  IF u.ttl_ms IS NOT NULL THEN after.owner := coalesce(before.owner, u.owner); END IF;
  charge := after.bytes - CASE WHEN before.owner IS NULL THEN 0 ELSE before.bytes END;
  IF after.owner IS NOT NULL AND charge <> 0 THEN
    -- New records leave a quarter of the quota for the growth of those that the caller has.
    UPDATE quotas SET bytes = bytes + charge WHERE owner = after.owner
      AND (charge < 0 OR u.quota IS NULL OR bytes + charge <= CASE WHEN before.key IS NULL THEN u.quota / 4 * 3 ELSE u.quota END);
    IF NOT FOUND THEN RETURN 'quota'; END IF;
  END IF;

  IF before.key IS NULL THEN
    -- At a stricter isolation, this clause makes a lost race an error that is tried again.
    INSERT INTO records VALUES (after.*) ON CONFLICT DO NOTHING;
  ELSE
    UPDATE records SET owner = after.owner, field_count = after.field_count, bytes = after.bytes, expires_at = after.expires_at
      WHERE key = u.key;
    IF u.clear THEN DELETE FROM fields WHERE key = u.key;
    ELSE DELETE FROM fields WHERE key = u.key AND id = ANY (u.ids);
    END IF;
  END IF;
  INSERT INTO fields SELECT u.key, u.ids[i], u.names[i], u.new_values[i]
    FROM generate_subscripts(u.ids, 1) i WHERE u.new_values[i] IS NOT NULL;
  RETURN 'written';
END $$;

-- Applies a JSON array of updates in order, and gives their outcomes. All locks are taken first and in one order,
-- so that two batches cannot deadlock. A record that does not exist has no row to lock, hence the advisory locks.
CREATE FUNCTION update_records(_updates jsonb) RETURNS SETOF text ${FUNCTION} AS $$
DECLARE
  updates record_update[] := ARRAY(SELECT u FROM jsonb_populate_recordset(NULL::record_update, _updates) u);
  keys text[];
  owners text[];
  u record_update;
BEGIN
  SELECT array_agg(key), array_agg(owner) INTO keys, owners FROM unnest(updates);
  PERFORM pg_advisory_xact_lock('records'::regclass::integer, hash)
    FROM (SELECT hashtext(key) AS hash FROM unnest(keys) key ORDER BY hash) sorted;
  owners := array_remove(owners || ARRAY(SELECT owner FROM records WHERE key = ANY (keys) FOR UPDATE), NULL);
  INSERT INTO quotas SELECT DISTINCT owner COLLATE "C", 0 FROM unnest(owners) owner ORDER BY 1
    ON CONFLICT (owner) DO UPDATE SET bytes = 0 WHERE false;
  FOREACH u IN ARRAY updates LOOP
    RETURN NEXT update_record(u);
  END LOOP;
  DELETE FROM quotas WHERE owner = ANY (owners) AND bytes <= 0;
END $$;

CREATE FUNCTION increment(_key text, _ttl_ms float8, OUT total bigint, OUT expires_in_ms float8) ${FUNCTION} AS $$
BEGIN
  INSERT INTO counters AS c VALUES (_key, 1, clock_timestamp() + _ttl_ms * interval '1 ms')
    ON CONFLICT (key) DO UPDATE SET
      count = CASE WHEN c.expires_at > now() THEN c.count + 1 ELSE 1 END,
      expires_at = CASE WHEN c.expires_at > now() THEN c.expires_at ELSE excluded.expires_at END
    RETURNING count, greatest(ceil(extract(epoch FROM expires_at - clock_timestamp()) * 1000), 1) INTO total, expires_in_ms;
  -- The row stays locked until the commit, so waiting for the disk would cap the rate of one key.
  SET LOCAL synchronous_commit = off;
END $$;

-- Deletes up to _limit expired counters and as many records, or fewer if they are large. Says whether more may be left.
CREATE FUNCTION sweep(_limit integer, _max_bytes bigint) RETURNS boolean ${FUNCTION} AS $$
DECLARE
  old_counters text[] := ARRAY(
    SELECT key FROM counters WHERE expires_at <= now() ORDER BY expires_at LIMIT _limit FOR UPDATE SKIP LOCKED);
  old_records text[] := '{}';
  owners text[] := '{}';
  expired record;
BEGIN
  DELETE FROM counters WHERE key = ANY (old_counters);
  FOR expired IN
    SELECT key, owner, bytes FROM records WHERE expires_at <= now() ORDER BY expires_at LIMIT _limit FOR UPDATE SKIP LOCKED
  LOOP
    old_records := old_records || expired.key;
    owners := owners || expired.owner;
    _max_bytes := _max_bytes - expired.bytes;
    EXIT WHEN _max_bytes <= 0;
  END LOOP;
  PERFORM drop_records(old_records);
  DELETE FROM quotas WHERE owner = ANY (owners) AND bytes <= 0;
  RETURN _max_bytes <= 0 OR _limit IN (cardinality(old_counters), cardinality(old_records));
END $$;`;

const JOBS_1 = `
CREATE FUNCTION add_jobs(_queue text, _ids text[], _data text[], _owners text[], _channel text, _notice text)
RETURNS void ${FUNCTION} AS $$
BEGIN
  INSERT INTO jobs SELECT _queue, id, data, owner, NULL, now() + place * interval '1 microsecond'
    FROM unnest(_ids, _data, _owners) WITH ORDINALITY AS j (id, data, owner, place) ON CONFLICT DO NOTHING;
  PERFORM pg_notify(_channel, _notice);
END $$;

CREATE FUNCTION remove_job(_queue text, _id text) RETURNS void ${FUNCTION} AS $$
BEGIN
  DELETE FROM jobs WHERE queue = _queue AND id = _id AND lock IS NULL;
END $$;

-- The jobs that no worker has, for each of these owners, and under a null for all others.
CREATE FUNCTION count_jobs(_queue text, _owners text[]) RETURNS TABLE (owner text, count bigint) ${FUNCTION} AS $$
BEGIN
  RETURN QUERY SELECT CASE WHEN j.owner = ANY (_owners) THEN j.owner END, count(*)
    FROM jobs j WHERE j.queue = _queue AND j.run_at < 'infinity' AND j.lock IS NULL GROUP BY 1;
END $$;

-- For the jobs that still have these locks, each action is 'done', 'retry' after its delay, or 'renew' for it.
-- Then locks and gives up to _limit jobs. If there are fewer, a row without an id says when the next is due.
CREATE FUNCTION exchange_jobs(
  _queue text, _ids text[], _locks text[], _actions text[], _delays_ms float8[],
  _limit integer, _lock text, _lock_ms float8, _channel text, _notice text
) RETURNS TABLE (job_id text, job_data text, due_in_ms float8) ${FUNCTION} AS $$
DECLARE
  job record;
BEGIN
  FOR i IN 1 .. cardinality(_ids) LOOP
    IF _actions[i] = 'done' THEN
      DELETE FROM jobs WHERE queue = _queue AND id = _ids[i] AND lock = _locks[i];
    ELSE
      UPDATE jobs SET
        lock = CASE WHEN _actions[i] = 'renew' THEN lock END,
        run_at = CASE WHEN _delays_ms[i] = 0 THEN 'epoch' ELSE now() + _delays_ms[i] * interval '1 ms' END
      WHERE queue = _queue AND id = _ids[i] AND lock = _locks[i];
    END IF;
  END LOOP;
  IF 'retry' = ANY (_actions) THEN PERFORM pg_notify(_channel, _notice); END IF;

  FOR job IN
    SELECT id, data FROM jobs WHERE queue = _queue AND run_at < 'infinity' AND run_at <= now()
    ORDER BY run_at LIMIT _limit FOR UPDATE SKIP LOCKED
  LOOP
    UPDATE jobs SET owner = NULL, lock = _lock, run_at = now() + _lock_ms * interval '1 ms'
      WHERE queue = _queue AND id = job.id;
    job_id := job.id;
    job_data := job.data;
    _limit := _limit - 1;
    RETURN NEXT;
  END LOOP;
  IF _limit > 0 THEN
    RETURN QUERY SELECT NULL, NULL, extract(epoch FROM min(run_at) - clock_timestamp())::float8 * 1000
      FROM jobs WHERE queue = _queue AND run_at < 'infinity';
  END IF;
END $$;`;

/** The scripts that lead to each version in turn. One that has been released never changes: add another. */
export const MIGRATIONS: readonly string[] = [TABLES_1 + RECORDS_1 + JOBS_1];

/** The tables that a server reads and writes. */
export const DATA_TABLES: readonly string[] = ['records', 'fields', 'quotas', 'counters', 'jobs'];
