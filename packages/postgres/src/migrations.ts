/**
 * Every operation is one call of a function. That takes one round trip, holds no lock while the network is waited
 * for, and keeps its plans behind a pooler, where prepared statements do not work.
 *
 * A plan that was made for an empty table must still do for a full one, so scans always go by index. A wait for a
 * lock ends before our own deadline, or each query that we gave up on would keep a process of Postgres.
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
  PRIMARY KEY (queue, id)
);
CREATE INDEX ON jobs (queue, run_at);`;

const RECORDS_1 = `
-- Gives one field, or all. Values that are together longer than _max_bytes are left out.
CREATE FUNCTION read_fields(_key text, _id text, _max_bytes bigint)
RETURNS TABLE (name text, value text, bytes bigint) ${FUNCTION} AS $$
BEGIN
  IF _id IS NULL THEN
    RETURN QUERY SELECT f.name, CASE WHEN r.bytes <= _max_bytes THEN f.value END, r.bytes
      FROM records r, fields f WHERE r.key = _key AND r.expires_at > now() AND f.key = _key;
  ELSE
    RETURN QUERY SELECT '', CASE WHEN octet_length(f.value) <= _max_bytes THEN f.value END, octet_length(f.value)::bigint
      FROM records r, fields f WHERE r.key = _key AND r.expires_at > now() AND f.key = _key AND f.id = _id;
  END IF;
END $$;

-- The caller has locked the records. Quotas are always locked after records, and in the order of their owners.
CREATE FUNCTION drop_records(_keys text[]) RETURNS void ${FUNCTION} AS $$
DECLARE
  freed record;
BEGIN
  DELETE FROM fields WHERE key = ANY (_keys);
  FOR freed IN
    WITH dropped AS (DELETE FROM records WHERE key = ANY (_keys) RETURNING owner, bytes)
    SELECT owner, sum(bytes) AS bytes FROM dropped WHERE owner IS NOT NULL GROUP BY owner ORDER BY owner
  LOOP
    UPDATE quotas SET bytes = bytes - freed.bytes WHERE owner = freed.owner;
    DELETE FROM quotas WHERE owner = freed.owner AND bytes <= 0;
  END LOOP;
END $$;

-- Gives 'written', 'unmet' or 'quota'. A null among the values means that the field is absent.
-- The sizes 256 and 96 are about what Postgres spends on a record and on a field, beside their text.
CREATE FUNCTION update_record(
  _key text, _when_ids text[], _when_values text[], _ids text[], _names text[], _values text[],
  _clear boolean, _max_fields integer, _ttl_ms float8, _owner text, _quota bigint
) RETURNS text ${FUNCTION} AS $$
DECLARE
  before records;
  after records;
  is_new boolean;
  stored text;
  size integer;
  charge bigint;
  held bigint;
BEGIN
  LOOP
    SELECT * INTO before FROM records WHERE key = _key FOR UPDATE;
    IF before.expires_at <= now() THEN
      PERFORM drop_records(ARRAY[_key]);
      before := NULL;
    END IF;
    is_new := before.key IS NULL;

    FOR i IN 1 .. cardinality(_when_ids) LOOP
      stored := NULL;
      IF NOT is_new THEN SELECT value INTO stored FROM fields WHERE key = _key AND id = _when_ids[i]; END IF;
      IF stored IS DISTINCT FROM _when_values[i] THEN RETURN 'unmet'; END IF;
    END LOOP;

    after := CASE WHEN is_new OR _clear THEN (_key, before.owner, 0, 256, before.expires_at)::records ELSE before END;
    FOR i IN 1 .. cardinality(_ids) LOOP
      IF NOT (is_new OR _clear) THEN
        SELECT 96 + octet_length(name) + octet_length(value) INTO size FROM fields WHERE key = _key AND id = _ids[i];
        IF FOUND THEN
          after.field_count := after.field_count - 1;
          after.bytes := after.bytes - size;
        END IF;
      END IF;
      CONTINUE WHEN _values[i] IS NULL;
      after.field_count := after.field_count + 1;
      after.bytes := after.bytes + 96 + octet_length(_names[i]) + octet_length(_values[i]);
    END LOOP;
    IF after.field_count > _max_fields AND after.field_count > coalesce(before.field_count, 0) THEN RETURN 'unmet'; END IF;
    IF after.field_count = 0 THEN
      IF NOT is_new THEN PERFORM drop_records(ARRAY[_key]); END IF;
      RETURN 'written';
    END IF;
    after.expires_at := coalesce(now() + _ttl_ms * interval '1 ms', before.expires_at, 'infinity');
    IF _ttl_ms IS NOT NULL THEN after.owner := coalesce(before.owner, _owner); END IF;

    -- A record that does not exist cannot be locked. If another has made it meanwhile, all is checked again.
    EXIT WHEN NOT is_new;
    INSERT INTO records VALUES (after.*) ON CONFLICT DO NOTHING;
    EXIT WHEN FOUND;
  END LOOP;

  charge := after.bytes - CASE WHEN before.owner IS NULL THEN 0 ELSE before.bytes END;
  IF after.owner IS NOT NULL AND charge <> 0 THEN
    INSERT INTO quotas AS q VALUES (after.owner, charge)
      ON CONFLICT (owner) DO UPDATE SET bytes = q.bytes + charge RETURNING bytes INTO held;
    -- New records leave a quarter of the quota for the growth of those that the caller has.
    IF charge > 0 AND held > _quota * (CASE WHEN is_new THEN 0.75 ELSE 1 END) THEN
      UPDATE quotas SET bytes = bytes - charge WHERE owner = after.owner;
      DELETE FROM quotas WHERE owner = after.owner AND bytes <= 0;
      DELETE FROM records WHERE key = _key AND is_new;
      RETURN 'quota';
    END IF;
  END IF;

  IF NOT is_new THEN
    UPDATE records SET (owner, field_count, bytes, expires_at) = (after.owner, after.field_count, after.bytes, after.expires_at)
      WHERE key = _key;
    IF _clear THEN DELETE FROM fields WHERE key = _key; ELSE DELETE FROM fields WHERE key = _key AND id = ANY (_ids); END IF;
  END IF;
  INSERT INTO fields SELECT _key, * FROM unnest(_ids, _names, _values) AS f (id, name, value) WHERE f.value IS NOT NULL;
  RETURN 'written';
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
  expired record;
BEGIN
  DELETE FROM counters WHERE key = ANY (old_counters);
  FOR expired IN
    SELECT key, bytes FROM records WHERE expires_at <= now() ORDER BY expires_at LIMIT _limit FOR UPDATE SKIP LOCKED
  LOOP
    old_records := old_records || expired.key;
    _max_bytes := _max_bytes - expired.bytes;
    EXIT WHEN _max_bytes <= 0;
  END LOOP;
  PERFORM drop_records(old_records);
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
    FROM jobs j WHERE j.queue = _queue AND j.lock IS NULL GROUP BY 1;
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
    SELECT id, data FROM jobs WHERE queue = _queue AND run_at <= now() ORDER BY run_at LIMIT _limit FOR UPDATE SKIP LOCKED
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
      FROM jobs WHERE queue = _queue;
  END IF;
END $$;`;

/** The scripts that lead to each version in turn. One that has been released never changes: add another. */
export const MIGRATIONS: readonly string[] = [TABLES_1 + RECORDS_1 + JOBS_1];

/** The tables that a server reads and writes. */
export const DATA_TABLES: readonly string[] = ['records', 'fields', 'quotas', 'counters', 'jobs'];
