import { NoRoomError, type Owner } from '#tasks';
import type { RedisConnection } from '../connection.js';

/**
 * Keeps a caller's account: a hash of each task's bytes and their `total`, and a sorted set of when each expires.
 * Takes an action, a task's id, bytes, the time and the task's life. Gives the total before, and how it changed.
 * Only `open` adds a task, so a write that comes after its task has gone leaves nothing behind.
 */
const ACCOUNT = `
local sizes, expiries = KEYS[1], KEYS[2]
local action, id, bytes, now, ttlMs = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], tonumber(ARGV[5])
local function add(task, amount)
  redis.call('HINCRBY', sizes, task, string.format('%d', amount))
  redis.call('HINCRBY', sizes, 'total', string.format('%d', amount))
end
local function drop(task)
  local size = tonumber(redis.call('HGET', sizes, task)) or 0
  redis.call('ZREM', expiries, task)
  add(task, -size)
  redis.call('HDEL', sizes, task)
end
local function expire(ms)
  for _, key in ipairs(KEYS) do redis.call('PEXPIRE', key, ms) end
end

if redis.call('EXISTS', sizes, expiries) == 1 then expire(0) end
for _, task in ipairs(redis.call('ZRANGEBYSCORE', expiries, 0, now, 'LIMIT', 0, 1000)) do drop(task) end

local total = tonumber(redis.call('HGET', sizes, 'total')) or 0
local size = tonumber(redis.call('HGET', sizes, id))
local change = 0
if action == 'open' and not size then
  change = bytes
  redis.call('ZADD', expiries, now + ttlMs, id)
  add(id, change)
  expire(math.max(ttlMs, redis.call('PTTL', sizes)))
elseif action == 'drop' and size then
  drop(id)
elseif action ~= 'open' and size then
  change = action == 'set' and bytes - size or math.max(bytes, -size)
  add(id, change)
end
if redis.call('EXISTS', expiries) == 0 then expire(0) end
return { total, change }`;

/**
 * Begins a script that writes to a task, and takes its first two arguments: what the caller holds, and the part
 * of Redis's memory that the write must leave free unless the caller holds little.
 *
 * The write's own bytes are already in `used_memory`, as the script's arguments. A Redis that evicts is always
 * full, so there only the caller's bytes count, as they do in the gibibyte that is assumed without INFO.
 *
 * A worker cannot even take a job from a Redis that is full, so the queue would never shrink. `isNearlyFull` says
 * when to stop taking new tasks from anyone.
 */
export const WITH_SHARE = `
local own, reserved = tonumber(table.remove(ARGV, 1)), tonumber(table.remove(ARGV, 1))
local info
local function memory()
  info = info or redis.pcall('INFO', 'memory')
  return type(info) == 'string' and info or ''
end
local function figure(name) return tonumber(string.match(memory(), '\\n' .. name .. ':([1-9]%d*)')) end
local function used() return string.find(memory(), 'policy:noeviction') and figure('used_memory') end
local function isOverShare()
  if reserved == 0 then return false end
  local capacity = figure('maxmemory') or figure('total_system_memory') or 2 ^ 30
  local free = capacity - (used() or own)
  return free < capacity * reserved and own > math.max(free / 8, capacity / 100)
end
local function isNearlyFull()
  local capacity = figure('maxmemory')
  return capacity and used() and capacity - used() < math.min(capacity / 32, 16 * 2 ^ 20)
end`;

/** What such a script gives: what it did, and the value that it found in the way. */
type Reply = [outcome: 'written' | 'unchanged' | 'refused', earlier?: string];
type Action = 'open' | 'add' | 'set' | 'drop';

/** New tasks are refused earlier than other writes, which leaves room to the tasks that a caller already has. */
const RESERVED_FROM_NEW_TASKS = 1 / 4;
const RESERVED = 1 / 8;

/** What a write adds to a caller's share. */
export interface Charge {
  readonly owner: Owner;
  readonly taskId: string;
  readonly bytes: number;
  /** How a refusal names the write. */
  readonly what: string;
  /** The life of the task, if the write creates it. */
  readonly ttlMs?: number;
}

/**
 * Counts the bytes of each caller's tasks, so that one caller cannot fill Redis.
 *
 * On a Cluster an account and its tasks are on different nodes, so no one script can change both. Bytes are
 * therefore counted before they are written and freed afterwards, and a crash in between counts too much only
 * until the task ends or expires.
 */
export class Shares {
  readonly #redis: RedisConnection;
  readonly #namespace: string;
  readonly #maxBytes: number | undefined;

  constructor(redis: RedisConnection, namespace: string, maxBytes: number | undefined) {
    this.#redis = redis;
    this.#namespace = namespace;
    this.#maxBytes = maxBytes;
  }

  /** Runs a script that begins with `WITH_SHARE`. Rejects with a `NoRoomError` if its write does not fit. */
  async write(script: string, key: string, args: string[], charge: Charge): Promise<Reply> {
    const run = (own: number, reserved: number): Promise<Reply> =>
      this.#redis.script(script, key, [String(own), String(reserved), ...args]);
    const { owner, taskId, bytes, what, ttlMs } = charge;
    if (owner === undefined || bytes <= 0) return run(0, 0);

    const isNew = ttlMs !== undefined;
    const [own, counted] = await this.#account(isNew ? 'open' : 'add', owner, taskId, bytes, ttlMs);
    if (counted === 0) return run(0, 0);
    let isWritten = false;
    try {
      if (
        this.#maxBytes !== undefined &&
        own + bytes > this.#maxBytes * (isNew ? 1 - RESERVED_FROM_NEW_TASKS : 1)
      )
        throw noRoom(what, `${this.#maxBytes} bytes (maxBytesPerCaller)`);
      const reserved = isNew ? RESERVED_FROM_NEW_TASKS : RESERVED;
      const reply = await run(own, this.#maxBytes === undefined ? reserved : 0);
      if (reply[0] === 'refused') throw noRoom(what, 'Redis, which is nearly full');
      isWritten = reply[0] === 'written';
      return reply;
    } finally {
      if (!isWritten) await this.#correct(isNew ? 'drop' : 'add', owner, taskId, -bytes);
    }
  }

  /** The task has ended, and has this size from now on. */
  settle(owner: Owner, taskId: string, bytes: number): Promise<void> {
    return this.#correct('set', owner, taskId, bytes);
  }

  release(owner: Owner, taskId: string): Promise<void> {
    return this.#correct('drop', owner, taskId, 0);
  }

  /** Never rejects, since the task itself is as it should be, and its entry goes when it expires. */
  async #correct(action: Action, owner: Owner, taskId: string, bytes: number): Promise<void> {
    if (owner !== undefined) await this.#account(action, owner, taskId, bytes).catch(() => {});
  }

  async #account(
    action: Action,
    owner: string,
    taskId: string,
    bytes: number,
    ttlMs: number = 0,
  ): Promise<[total: number, change: number]> {
    const keys = ['bytes', 'expiries'].map((name) => `${this.#namespace}{share:${owner}}:${name}`);
    const [total, change] = (await this.#redis.run((store) =>
      store.eval(ACCOUNT, keys.length, ...keys, action, taskId, bytes, Date.now(), ttlMs),
    )) as unknown[];
    return [Number(total), Number(change)];
  }
}

function noRoom(what: string, bound: string): NoRoomError {
  return new NoRoomError(
    `There is no room for ${what} within this caller's share of ${bound}. ` +
      'Try again when some of its tasks have expired, or give the tool a shorter ttlMs.',
  );
}
