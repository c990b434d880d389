-- What version 1 made and stored, from pg_dump. Never edit this: add a migration and a new sample.

SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE SCHEMA mcp_mount;

CREATE TYPE mcp_mount.record_update AS (
	key text,
	when_ids text[],
	when_values text[],
	ids text[],
	names text[],
	new_values text[],
	clear boolean,
	max_fields integer,
	ttl_ms double precision,
	owner text,
	quota bigint
);

CREATE FUNCTION mcp_mount.add_jobs(_queue text, _ids text[], _data text[], _owners text[], _channel text, _notice text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
BEGIN
  INSERT INTO jobs SELECT _queue, id, data, owner, NULL, now() + place * interval '1 microsecond'
    FROM unnest(_ids, _data, _owners) WITH ORDINALITY AS j (id, data, owner, place) ON CONFLICT DO NOTHING;
  PERFORM pg_notify(_channel, _notice);
END $$;

CREATE FUNCTION mcp_mount.count_jobs(_queue text, _owners text[]) RETURNS TABLE(owner text, count bigint)
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
BEGIN
  RETURN QUERY SELECT CASE WHEN j.owner = ANY (_owners) THEN j.owner END, count(*)
    FROM jobs j WHERE j.queue = _queue AND j.run_at < 'infinity' AND j.lock IS NULL GROUP BY 1;
END $$;

CREATE FUNCTION mcp_mount.drop_records(_keys text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION mcp_mount.exchange_jobs(_queue text, _ids text[], _locks text[], _actions text[], _delays_ms double precision[], _limit integer, _lock text, _lock_ms double precision, _channel text, _notice text) RETURNS TABLE(job_id text, job_data text, due_in_ms double precision)
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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
END $$;

CREATE FUNCTION mcp_mount.increment(_key text, _ttl_ms double precision, OUT total bigint, OUT expires_in_ms double precision) RETURNS record
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
BEGIN
  INSERT INTO counters AS c VALUES (_key, 1, clock_timestamp() + _ttl_ms * interval '1 ms')
    ON CONFLICT (key) DO UPDATE SET
      count = CASE WHEN c.expires_at > now() THEN c.count + 1 ELSE 1 END,
      expires_at = CASE WHEN c.expires_at > now() THEN c.expires_at ELSE excluded.expires_at END
    RETURNING count, greatest(ceil(extract(epoch FROM expires_at - clock_timestamp()) * 1000), 1) INTO total, expires_in_ms;
  -- The row stays locked until the commit, so waiting for the disk would cap the rate of one key.
  SET LOCAL synchronous_commit = off;
END $$;

CREATE FUNCTION mcp_mount.read_fields(_keys text[], _ids text[], _max_bytes bigint) RETURNS TABLE(place integer, name text, value text, bytes bigint)
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION mcp_mount.remove_job(_queue text, _id text) RETURNS void
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
BEGIN
  DELETE FROM jobs WHERE queue = _queue AND id = _id AND lock IS NULL;
END $$;

CREATE FUNCTION mcp_mount.sweep(_limit integer, _max_bytes bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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
END $$;

CREATE FUNCTION mcp_mount.update_record(u mcp_mount.record_update) RETURNS text
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION mcp_mount.update_records(_updates jsonb) RETURNS SETOF text
    LANGUAGE plpgsql
    SET search_path TO 'mcp_mount', 'pg_temp'
    SET lock_timeout TO '1s'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE mcp_mount.counters (
    key text NOT NULL COLLATE pg_catalog."C",
    count bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE mcp_mount.fields (
    key text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    value text NOT NULL
);
ALTER TABLE ONLY mcp_mount.fields ALTER COLUMN value SET STORAGE EXTERNAL;

CREATE TABLE mcp_mount.jobs (
    queue text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    data text NOT NULL,
    owner text COLLATE pg_catalog."C",
    lock text,
    run_at timestamp with time zone NOT NULL
);

CREATE TABLE mcp_mount.mcp_mount_version (
    version integer NOT NULL,
    salt uuid DEFAULT gen_random_uuid() NOT NULL
);

CREATE TABLE mcp_mount.quotas (
    owner text NOT NULL COLLATE pg_catalog."C",
    bytes bigint NOT NULL
);

CREATE TABLE mcp_mount.records (
    key text NOT NULL COLLATE pg_catalog."C",
    owner text COLLATE pg_catalog."C",
    field_count integer NOT NULL,
    bytes bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

INSERT INTO mcp_mount.counters VALUES ('Book%20shop:calls', 2, '2526-09-01 13:07:24.353935+00');

INSERT INTO mcp_mount.fields VALUES ('Book%20shop:lasting', 'plain', 'plain', 'value');
INSERT INTO mcp_mount.fields VALUES ('Book%20shop:lasting', 'empty', 'empty', '');
INSERT INTO mcp_mount.fields VALUES ('Book%20shop:lasting', 'a0b', 'a0b', '01📚');
INSERT INTO mcp_mount.fields VALUES ('#RkveLiy-ThPR8Vn_gyq94U', '#0JHhTsO-oSA-JcrbY4M1Av', 'nnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnnn', 'long names');

INSERT INTO mcp_mount.jobs VALUES ('Book%20shop:jobs', 'taken', '{"n":1}', NULL, 'nsLb8uWPVlwNCSzkdEPC8Q', '2026-12-31 13:07:26.866043+00');
INSERT INTO mcp_mount.jobs VALUES ('Book%20shop:jobs', 'waiting', '{"n":2,"text":"\u0000"}', 'ada', NULL, '2026-12-31 13:07:24.370632+00');

INSERT INTO mcp_mount.mcp_mount_version VALUES (1, '1a13ac97-8020-403b-a16f-90cf20ae9fa8');

INSERT INTO mcp_mount.quotas VALUES ('Book%20shop:ada', 762);

INSERT INTO mcp_mount.records VALUES ('Book%20shop:lasting', NULL, 3, 571, 'infinity');
INSERT INTO mcp_mount.records VALUES ('#RkveLiy-ThPR8Vn_gyq94U', 'Book%20shop:ada', 1, 762, '2526-09-01 13:07:24.348823+00');

ALTER TABLE ONLY mcp_mount.counters
    ADD CONSTRAINT counters_pkey PRIMARY KEY (key);

ALTER TABLE ONLY mcp_mount.fields
    ADD CONSTRAINT fields_pkey PRIMARY KEY (key, id);

ALTER TABLE ONLY mcp_mount.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id, queue);

ALTER TABLE ONLY mcp_mount.mcp_mount_version
    ADD CONSTRAINT mcp_mount_version_pkey PRIMARY KEY (version);

ALTER TABLE ONLY mcp_mount.quotas
    ADD CONSTRAINT quotas_pkey PRIMARY KEY (owner);

ALTER TABLE ONLY mcp_mount.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (key);

CREATE INDEX counters_expires_at_idx ON mcp_mount.counters USING btree (expires_at);

CREATE INDEX jobs_queue_run_at_idx ON mcp_mount.jobs USING btree (queue, run_at) WHERE (run_at < 'infinity'::timestamp with time zone);

CREATE INDEX records_expires_at_idx ON mcp_mount.records USING btree (expires_at);
