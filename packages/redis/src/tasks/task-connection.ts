import type {
  Fields,
  JobConsumer,
  JobHandler,
  Owner,
  TaskChange,
  TaskConnection,
  TaskJob,
  TaskStoreUser,
  Usage,
} from '#core';
import { RedisConnection } from '../connection.js';
import type { Target } from '../target.js';
import type { JobQueue } from './job-queue.js';
import { checkPermissions, warnOfEviction } from './requirements.js';

const MESSAGE_VERSION = 1;

/** Takes the expiry, the state, and then fields and their values. */
const CREATE = `
if redis.call('HSETNX', KEYS[1], 'state', ARGV[2]) == 1 then
  redis.call('PEXPIRE', KEYS[1], ARGV[1])
  for i = 3, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
return redis.call('HGET', KEYS[1], 'state')`;

/** Takes a field and its value. A task that is over has its state alone, or no key, and stays so. */
const CLAIM = `
if redis.call('HLEN', KEYS[1]) < 2 then return ARGV[2] end
redis.call('HSETNX', KEYS[1], ARGV[1], ARGV[2])
return redis.call('HGET', KEYS[1], ARGV[1])`;

/** Takes the old state, the new one, whether it is the last, a channel and a message for it. */
const REPLACE = `
if redis.call('HGET', KEYS[1], 'state') ~= ARGV[1] then return 0 end
redis.call('HSET', KEYS[1], 'state', ARGV[2])
if ARGV[3] == 'last' then
  for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
    if field ~= 'state' then redis.call('HDEL', KEYS[1], field) end
  end
end
if ARGV[5] ~= '' then redis.call('PUBLISH', ARGV[4], ARGV[5]) end
return 1`;

function keyOf(taskId: string): string {
  return `task:${taskId}`;
}

/** One server's tasks: a hash for each, a channel for their changes, and a queue. In an outage all fail at once. */
export class RedisTaskConnection implements TaskConnection {
  readonly isShared = true;
  readonly #redis: RedisConnection;
  readonly #queue: JobQueue;

  constructor(target: Target, user: TaskStoreUser, queue: JobQueue) {
    const onMessage = (text: string): void => receive(text, user);
    let isChecked = false;
    this.#queue = queue;
    this.#redis = new RedisConnection(target, { ...user, onMessage }, 'tasks', async (group) => {
      if (!isChecked) {
        const key = target.namespace(user.serverName) + keyOf('');
        await group.setUp(checkPermissions(group.store, key, this.#redis.channel));
        await group.setUp(warnOfEviction(group.store, user.log));
        isChecked = true;
      }
      await queue.join(group);
    });
  }

  open(): Promise<void> {
    return this.#redis.open();
  }

  create(taskId: string, state: string, fields: Fields, ttlMs: number): Promise<string> {
    return this.#script(CREATE, taskId, [String(ttlMs), state, ...[...fields].flat()]);
  }

  readState(taskId: string): Promise<string | undefined> {
    return this.#redis.get(keyOf(taskId), 'state');
  }

  readFields(taskId: string): Promise<Fields> {
    return this.#redis.read(keyOf(taskId));
  }

  readForClaim(taskId: string, field: string): Promise<string | undefined> {
    return this.#redis.get(keyOf(taskId), field);
  }

  claim(taskId: string, field: string, value: string): Promise<string> {
    return this.#script(CLAIM, taskId, [field, value]);
  }

  async replace(taskId: string, before: string, after: string, change?: TaskChange): Promise<boolean> {
    const message = change ? JSON.stringify({ v: MESSAGE_VERSION, ...change }) : '';
    const args = [before, after, change?.isFinished ? 'last' : '', this.#redis.channel, message];
    return Number(await this.#script(REPLACE, taskId, args)) === 1;
  }

  remove(taskId: string): Promise<void> {
    return this.#redis.remove(keyOf(taskId));
  }

  countQueued(owner: Owner): Promise<Usage> {
    return this.#queue.count(owner);
  }

  enqueue(job: TaskJob, owner: Owner): Promise<void> {
    return this.#queue.add(job, owner);
  }

  withdraw(job: TaskJob, owner: Owner): Promise<void> {
    return this.#queue.remove(job, owner);
  }

  hasBusyWorker(): Promise<boolean> {
    return this.#queue.hasBusyWorker();
  }

  work(handle: JobHandler, concurrency: number): JobConsumer | undefined {
    return this.#queue.consume(handle, concurrency);
  }

  async close(): Promise<void> {
    await this.#queue.close();
    await this.#redis.close();
  }

  #script(script: string, taskId: string, args: string[]): Promise<string> {
    return this.#redis.script(script, keyOf(taskId), args);
  }
}

function receive(text: string, user: TaskStoreUser): void {
  try {
    const { v, taskId, isFinished } = JSON.parse(text) as TaskChange & { v: number };
    if (v === MESSAGE_VERSION) user.onChange({ taskId, isFinished });
  } catch (err) {
    user.log.warn({ err }, 'Ignored a message on the channel of tasks. Let only mcp-mount publish there.');
  }
}
