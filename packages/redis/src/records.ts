import { digest, NoRoomError, type Counter, type Fields, type Store, type Update } from '#core';
import type { Client } from './target.js';

/** Runs a command under the connection's deadline. `bytes` is the size of a large one. */
export type Run = <T>(command: (client: Client) => Promise<T>, bytes?: number) => Promise<T>;

/** About what Redis spends on a key and on a field, beside their text. */
const RECORD_BYTES = 256;
const FIELD_BYTES = 32;
/** How long the bytes of a write without an expiry stay charged if its process dies. */
const PENDING_MS = 60_000;
/** A larger reply is asked for again, with the time that its size needs. */
const SMALL_BYTES = 100_000;

/**
 * A record is a hash. If it has an owner, its field `''` holds its size, its period and the owner's digest.
 *
 * Takes the owner, what it holds, its fixed quota, the expiry and its period, `maxFields` and `clear`. Then come
 * `when` and `set`, each as a count and that many triples of a name, whether it has a value, and the value.
 * Gives the outcome, and the field `''` before and after.
 *
 * Without a fixed quota, a caller who holds much must leave a part of Redis's memory free: a quarter for a new
 * record, which leaves room for those that it has, and otherwise an eighth. A Redis that evicts is always full,
 * so there only the caller's own bytes count as used. The last 32nd is kept from all callers, since a worker
 * cannot even take a job from a Redis that is full.
 */
const UPDATE = `
local key, at = KEYS[1], 8
local owner, held, quota, ttlMs, period, maxFields, clear = unpack(ARGV, 1, 7)
local function readValues()
  local values, last = {}, at + 3 * ARGV[at]
  for i = at + 1, last, 3 do values[ARGV[i]] = ARGV[i + 1] == '1' and ARGV[i + 2] end
  at = last + 1
  return values
end
local function sizeOf(name, value) return value and ${FIELD_BYTES} + #name + #value or 0 end
local function refusal(growth, isNew)
  local info = redis.pcall('INFO', 'memory')
  if type(info) ~= 'string' then info = '' end
  local function figure(name) return tonumber(string.match(info, '\\n' .. name .. ':([1-9]%d*)')) end
  local own = tonumber(held)
  local capacity = figure('maxmemory') or figure('total_system_memory') or 2 ^ 30
  local free = capacity - (string.find(info, 'policy:noeviction') and figure('used_memory') or own)
  if isNew and free < math.min(capacity / 32, 2 ^ 24) then return 'full' end
  if quota ~= '' then
    if own + growth > quota * (isNew and 3 / 4 or 1) then return 'quota' end
  elseif free < capacity / (isNew and 4 or 8) and own > math.max(free / 8, capacity / 100, 2 ^ 16) then
    return 'share'
  end
end

local when = readValues()
local set = readValues()
for name, value in pairs(when) do
  if redis.call('HGET', key, name) ~= value then return { 'unmet' } end
end
if clear == '1' then
  for i, name in ipairs(redis.call('HGETALL', key)) do
    if i % 2 == 1 and name ~= '' then set[name] = set[name] or false end
  end
end
local before = redis.call('HGET', key, '')
local count = redis.call('HLEN', key) - (before and 1 or 0)
local added, growth = 0, count == 0 and ${RECORD_BYTES} or 0
for name, value in pairs(set) do
  local old = redis.call('HGET', key, name)
  added = added + (value and 1 or 0) - (old and 1 or 0)
  growth = growth + sizeOf(name, value) - sizeOf(name, old)
end
if added > 0 and maxFields ~= '' and count + added > tonumber(maxFields) then return { 'unmet' } end
if count + added == 0 then
  redis.call('DEL', key)
  return { 'written', before }
end
local refused = owner ~= '' and growth > 0 and refusal(growth, count == 0)
if refused then return { refused } end

-- A full Redis refuses a script only at its first write, and never a deletion.
if growth <= 0 then redis.call('HDEL', key, '') end
for name, value in pairs(set) do if value then redis.call('HSET', key, name, value) end end
for name, value in pairs(set) do if not value then redis.call('HDEL', key, name) end end
local size, oldPeriod, holder = string.match(before or '', '(%d+) (%d+) (.+)')
holder = holder or (ttlMs ~= '' and owner ~= '' and owner)
local after = holder and
  string.format('%.0f %s %s', math.max((size or 0) + growth, 0), ttlMs ~= '' and period or oldPeriod, holder)
if after then redis.call('HSET', key, '', after) end
if ttlMs ~= '' then redis.call('PEXPIRE', key, ttlMs) end
return { 'written', before, after }`;

/**
 * An owner's account is a hash of bytes by the time at which their period ends, so nothing has to report an expiry.
 * Takes the time, and pairs of a period and a change. Gives what the owner held before.
 */
const CHARGE = `
local key, now, held, last = KEYS[1], tonumber(ARGV[1]), 0, 0
-- With a deletion first, a full Redis runs this too.
redis.call('HDEL', key, '')
local entries, account = redis.call('HGETALL', key), {}
for i = 1, #entries, 2 do
  account[entries[i]] = tonumber(entries[i + 1])
  if tonumber(entries[i]) > now then held = held + math.max(entries[i + 1], 0) end
end
for i = 2, #ARGV, 2 do
  account[ARGV[i]] = (account[ARGV[i]] or 0) + ARGV[i + 1]
  redis.call('HSET', key, ARGV[i], string.format('%.0f', account[ARGV[i]]))
end
for period, bytes in pairs(account) do
  if bytes == 0 or tonumber(period) <= now then redis.call('HDEL', key, period)
  else last = math.max(last, period) end
end
if last > 0 then redis.call('PEXPIRE', key, string.format('%.0f', last - now)) end
return held`;

/** Takes the name of a field, or none for the whole record. In place of a large reply, it gives that reply's size. */
const READ = `
local texts = ARGV[1] and { redis.call('HGET', KEYS[1], ARGV[1]) } or redis.call('HGETALL', KEYS[1])
local bytes = 0
for _, text in ipairs(texts) do bytes = bytes + (text and #text or 0) end
return bytes > ${SMALL_BYTES} and bytes or texts`;

/** Takes the expiry. */
const INCREMENT = `
local count = (redis.call('HGET', KEYS[1], 'count') or 0) + 1
redis.call('HSET', KEYS[1], 'count', count)
if count == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
return { count, redis.call('PTTL', KEYS[1]) }`;

type Outcome = 'written' | 'unmet' | 'quota' | 'share' | 'full';
type UpdateReply = [outcome: Outcome, before?: string | null, after?: string | null];

/** A change to an account. `holder` is the owner's digest. */
interface Entry {
  readonly holder: string;
  readonly period: number;
  readonly bytes: number;
}

/** When something that is written now has expired, rounded up by at most a 16th of its life so that periods are few. */
function periodOf(ttlMs: number): number {
  const step = 2 ** Math.max(Math.floor(Math.log2(ttlMs / 16)), 0);
  return Math.ceil((Date.now() + ttlMs) / step) * step;
}

function entryOf(field: string | null | undefined, sign: 1 | -1): Entry[] {
  const [bytes, period, holder] = field?.split(' ') ?? [];
  return holder ? [{ holder, period: Number(period), bytes: sign * Number(bytes) }] : [];
}

function sizeOf(values: Update['set']): number {
  let bytes = 0;
  for (const [name, value] of Object.entries(values)) {
    if (value !== null) bytes += FIELD_BYTES + Buffer.byteLength(name) + Buffer.byteLength(value);
  }
  return bytes;
}

function triples(values: Update['set']): (string | number)[] {
  const entries = Object.entries(values);
  return [entries.length, ...entries.flatMap(([name, value]) => [name, value === null ? 0 : 1, value ?? ''])];
}

/**
 * One server's records, and the quotas of their owners. On a Cluster an account and its records are on different
 * nodes, so bytes are charged before a write and corrected after it. A crash in between charges too much, until
 * the record would have expired.
 */
export class RedisRecords implements Store {
  readonly #run: Run;
  readonly #namespace: string;
  readonly #maxBytes: number | undefined;

  constructor(run: Run, namespace: string, maxBytesPerCaller: number | undefined) {
    this.#run = run;
    this.#namespace = namespace;
    this.#maxBytes = maxBytesPerCaller;
  }

  async read(key: string): Promise<Fields> {
    const reply = await this.#script<string[] | number>(READ, key, []);
    const fields = new Map(
      Array.isArray(reply)
        ? reply.flatMap((text, at) => (at % 2 === 0 ? [[text, reply[at + 1]!] as const] : []))
        : Object.entries(await this.#run((client) => client.hgetall(this.#namespace + key), Number(reply))),
    );
    fields.delete('');
    return fields;
  }

  async get(key: string, field: string): Promise<string | undefined> {
    const reply = await this.#script<[string | null] | number>(READ, key, [field]);
    const value = Array.isArray(reply)
      ? reply[0]
      : await this.#run((client) => client.hget(this.#namespace + key, field), Number(reply));
    return value ?? undefined;
  }

  async update(key: string, { when = {}, set, clear, maxFields, ttlMs, owner }: Update): Promise<boolean> {
    const holder = owner === undefined ? '' : digest(owner);
    const period = periodOf(ttlMs ?? PENDING_MS);
    const bytes = RECORD_BYTES + sizeOf(set);
    const held = holder ? await this.#charge(holder, [[period, bytes]]) : 0;

    const quota = owner ? this.#maxBytes : undefined;
    const settings = [holder, held, quota, ttlMs && Math.ceil(ttlMs), period, maxFields, clear ? 1 : 0];
    const args = [...settings.map((each) => each ?? ''), ...triples(when), ...triples(set)];
    const [outcome, before, after] = await this.#script<UpdateReply>(UPDATE, key, args, bytes + sizeOf(when));
    const charged = holder ? [{ holder, period, bytes: -bytes }] : [];
    await this.#correct([...charged, ...entryOf(before, -1), ...entryOf(after, 1)]);

    if (outcome === 'quota')
      throw new NoRoomError(`this caller's quota of ${quota} bytes (maxBytesPerCaller)`);
    if (outcome === 'share') throw new NoRoomError("this caller's share of Redis, which is nearly full");
    if (outcome === 'full') throw new NoRoomError('maxmemory: Redis is full');
    return outcome === 'written';
  }

  async increment(key: string, ttlMs: number): Promise<Counter> {
    const [count, expiresInMs] = await this.#script<unknown[]>(INCREMENT, key, [Math.ceil(ttlMs)]);
    return { count: Number(count), expiresInMs: Number(expiresInMs) };
  }

  /** Never rejects, since the record is as it should be, and a wrong charge ends with its period. */
  async #correct(entries: readonly Entry[]): Promise<void> {
    for (const holder of new Set(entries.map((entry) => entry.holder))) {
      const sums = new Map<number, number>();
      for (const { period, bytes } of entries.filter((entry) => entry.holder === holder)) {
        sums.set(period, (sums.get(period) ?? 0) + bytes);
      }
      const changes = [...sums].filter(([, bytes]) => bytes !== 0);
      if (changes.length > 0) await this.#charge(holder, changes).catch(() => {});
    }
  }

  async #charge(holder: string, changes: [period: number, bytes: number][]): Promise<number> {
    return Number(await this.#script(CHARGE, `quota:${holder}`, [Date.now(), ...changes.flat()]));
  }

  #script<T>(script: string, key: string, args: (string | number)[], bytes?: number): Promise<T> {
    return this.#run((client) => client.eval(script, 1, this.#namespace + key, ...args) as Promise<T>, bytes);
  }
}
