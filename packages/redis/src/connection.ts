import type { BackendConnection, BackendUser, Fields } from '#core';
import { backOff } from './backoff.js';
import { ConnectionGroup } from './connection-group.js';
import { confirmIfStale } from './deadline.js';
import { reasonOf, redisUnavailable } from './failures.js';
import type { Client, Target } from './target.js';

/** A script, so that no record is ever without its expiry. Takes the command, field, value and expiry. */
const SET_FIELD = `
redis.call(ARGV[1], KEYS[1], ARGV[2], ARGV[3])
if ARGV[4] ~= '' then redis.call('PEXPIRE', KEYS[1], ARGV[4]) end
if ARGV[1] == 'HSETNX' then return redis.call('HGET', KEYS[1], ARGV[2]) end`;

/** Takes a field. If that is missing, it is written and removed again, which a full Redis refuses. */
const GET_FOR_WRITE = `
local value = redis.call('HGET', KEYS[1], ARGV[1])
if value then return value end
redis.call('HSET', KEYS[1], ARGV[1], '')
redis.call('HDEL', KEYS[1], ARGV[1])`;

/** Takes a field, the most fields allowed and the expiry. A user with the ACL of 0.1.0 may not run HLEN. */
const ADD_FIELD = `
if not redis.call('HGET', KEYS[1], ARGV[1]) then
  local count = redis.pcall('HLEN', KEYS[1])
  if type(count) ~= 'number' then count = #redis.call('HGETALL', KEYS[1]) / 2 end
  if count >= tonumber(ARGV[2]) then return 0 end
  redis.call('HSET', KEYS[1], ARGV[1], '')
end
redis.call('PEXPIRE', KEYS[1], ARGV[3])
return 1`;

/** Adds its own connections to each new group. The group counts as open only once this has resolved. */
export type GroupMember = (group: ConnectionGroup) => Promise<void>;

/** One server's records, as hashes, and its channel. It reconnects, and until then every operation fails at once. */
export class RedisConnection implements BackendConnection {
  readonly channel: string;
  readonly #target: Target;
  readonly #user: BackendUser;
  readonly #member: GroupMember | undefined;
  readonly #namespace: string;
  readonly #closing = new AbortController();
  #group!: ConnectionGroup;
  /** Why the group ended, until another has opened. */
  #outage: unknown;

  constructor(target: Target, user: BackendUser, channelName: string = 'bus', member?: GroupMember) {
    this.#target = target;
    this.#user = user;
    this.#member = member;
    this.#namespace = target.namespace(user.serverName);
    // Unlike keys, channels are common to all the databases of a Redis.
    this.channel = `${this.#namespace}${channelName}:${target.db}`;
  }

  async open(): Promise<void> {
    const group = (this.#group = new ConnectionGroup(this.#target, this.channel, this.#user));
    try {
      await group.open();
      await this.#member?.(group);
    } catch (error) {
      group.end(error);
      throw error;
    }
    this.#outage = undefined;
    void group.ended.then((reason) => this.#reopen(reason));
  }

  async read(key: string): Promise<Fields> {
    return new Map(Object.entries(await this.run((store) => store.hgetall(this.#namespace + key))));
  }

  async get(key: string, field: string): Promise<string | undefined> {
    return (await this.run((store) => store.hget(this.#namespace + key, field))) ?? undefined;
  }

  getForWrite(key: string, field: string): Promise<string | undefined> {
    return confirmIfStale(
      async () => (await this.script<string | null>(GET_FOR_WRITE, key, [field])) ?? undefined,
    );
  }

  async write(key: string, field: string, value: string, ttlMs?: number): Promise<void> {
    await this.script(SET_FIELD, key, ['HSET', field, value, expiryOf(ttlMs)]);
  }

  claim(key: string, field: string, value: string, ttlMs?: number): Promise<string> {
    return this.script(SET_FIELD, key, ['HSETNX', field, value, expiryOf(ttlMs)]);
  }

  async add(key: string, field: string, maxFields: number, ttlMs: number): Promise<boolean> {
    return Number(await this.script(ADD_FIELD, key, [field, String(maxFields), expiryOf(ttlMs)])) === 1;
  }

  async remove(key: string, field?: string): Promise<void> {
    const name = this.#namespace + key;
    await this.run((store) => (field === undefined ? store.del(name) : store.hdel(name, field)));
  }

  /** Runs a Lua script on one of the server's keys. */
  script<T = string>(script: string, key: string, args: string[]): Promise<T> {
    const bytes = args.reduce((sum, arg) => sum + Buffer.byteLength(arg), 0);
    return this.run((store) => store.eval(script, 1, this.#namespace + key, ...args) as Promise<T>, bytes);
  }

  /** Runs any command, under the same deadline as the others. `bytes` is the size of a large one. */
  async run<T>(command: (store: Client) => Promise<T>, bytes: number = 0): Promise<T> {
    const group = this.#workingGroup();
    return group.watch(group.store, command(group.store), { bytes });
  }

  async publish(message: string): Promise<number> {
    return this.#workingGroup().publish(message);
  }

  caughtUp(): Promise<void> | undefined {
    return this.#outage ? undefined : this.#group.caughtUp();
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#group.end(new Error('the server has closed'));
  }

  #workingGroup(): ConnectionGroup {
    if (this.#outage) throw redisUnavailable(this.#outage);
    return this.#group;
  }

  async #reopen(reason: unknown): Promise<void> {
    const { log } = this.#user;
    const { address } = this.#target;
    const { signal } = this.#closing;
    this.#outage = reason;
    if (signal.aborted) return;
    log.warn(
      { address, reason: reasonOf(reason) },
      'Lost the connection to Redis. Requests that need it fail until it is back.',
    );
    for (let failures = 1; this.#outage; failures++) {
      await backOff(failures, signal);
      if (signal.aborted) return;
      await this.open().catch((error: unknown) => (this.#outage = error));
    }
    log.info({ address }, 'The connection to Redis is back.');
    this.#user.onRecovered();
  }
}

function expiryOf(ttlMs: number | undefined): string {
  return ttlMs === undefined ? '' : String(Math.ceil(ttlMs));
}
