import type { Fields, Usage } from '#core';
import type {
  JobConsumer,
  JobHandler,
  Owner,
  TaskChange,
  TaskConnection,
  TaskJob,
  TaskStoreUser,
} from '#tasks';
import { RedisConnection } from '../connection.js';
import { confirmIfStale } from '../deadline.js';
import type { Target } from '../target.js';
import { QUEUE_PREFIX } from './bullmq.js';
import type { JobQueue } from './job-queue.js';
import { checkPermissions, warnOfEviction } from './requirements.js';
import { Shares, WITH_SHARE } from './shares.js';

const MESSAGE_VERSION = 1;

/** About what Redis spends on a task's key, job and entry in its caller's account, and on a field, beside their text. */
const RECORD_BYTES = 512;
const FIELD_BYTES = 64;
/** The state of an open task counts as at least this, so that its status and its failure need no more room. */
const WORKING_BYTES = 4096;

/** Takes the expiry, the state, and then fields and their values. */
const CREATE = `${WITH_SHARE}
local state = redis.call('HGET', KEYS[1], 'state')
if state then return { 'unchanged', state } end
if isOverShare() then return { 'refused' } end
if isNearlyFull() then return redis.error_reply('OOM the last of maxmemory is kept for accepted tasks') end
redis.call('HSET', KEYS[1], 'state', ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[1])
for i = 3, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
return { 'written' }`;

/** Takes a field and its value. A task that is over has its state alone, or no key, and stays so. */
const CLAIM = `${WITH_SHARE}
local earlier = redis.call('HGET', KEYS[1], ARGV[1])
if earlier or redis.call('HLEN', KEYS[1]) < 2 then return { 'unchanged', earlier or nil } end
if isOverShare() then return { 'refused' } end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return { 'written' }`;

/**
 * Takes the old state, the new one, whether it is the last, a channel and a message for it.
 * A full Redis refuses a script only at its first write, and never a deletion. So a small last state, such as a
 * cancellation, begins with one, and the task can end and free its fields.
 */
const REPLACE = `${WITH_SHARE}
if redis.call('HGET', KEYS[1], 'state') ~= ARGV[1] then return { 'unchanged' } end
if isOverShare() then return { 'refused' } end
if ARGV[3] == 'last' and #ARGV[2] <= ${WORKING_BYTES} then redis.call('HDEL', KEYS[1], 'call') end
redis.call('HSET', KEYS[1], 'state', ARGV[2])
if ARGV[3] == 'last' then
  for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
    if field ~= 'state' then redis.call('HDEL', KEYS[1], field) end
  end
end
if ARGV[5] ~= '' then redis.call('PUBLISH', ARGV[4], ARGV[5]) end
return { 'written' }`;

/** For bytes that BullMQ is about to write. */
const MAKE_ROOM = `${WITH_SHARE}
return { isOverShare() and 'refused' or 'written' }`;

function sizeOfState(state: string): number {
  return Math.max(Buffer.byteLength(state), WORKING_BYTES);
}

function sizeOfField(field: string, value: string): number {
  return FIELD_BYTES + Buffer.byteLength(field) + Buffer.byteLength(value);
}

function keyOf(taskId: string): string {
  return `task:${taskId}`;
}

/** One server's tasks: a hash for each, a channel for their changes, and a queue. In an outage all fail at once. */
export class RedisTaskConnection implements TaskConnection {
  readonly isShared = true;
  readonly #redis: RedisConnection;
  readonly #queue: JobQueue;
  readonly #shares: Shares;

  constructor(target: Target, user: TaskStoreUser, queue: JobQueue, maxBytesPerCaller: number | undefined) {
    const onMessage = (text: string): void => receive(text, user);
    let isChecked = false;
    this.#queue = queue;
    this.#redis = new RedisConnection(target, { ...user, onMessage }, 'tasks', async (group) => {
      if (!isChecked) {
        for (const name of [keyOf(''), `${QUEUE_PREFIX}:queue:meta`]) {
          const key = target.namespace(user.serverName) + name;
          await group.setUp(checkPermissions(group.store, key, this.#redis.channel));
        }
        await group.setUp(warnOfEviction(group.store, user.log));
        isChecked = true;
      }
      await queue.join(group);
    });
    this.#shares = new Shares(this.#redis, target.namespace(user.serverName), maxBytesPerCaller);
  }

  open(): Promise<void> {
    return this.#redis.open();
  }

  async create(taskId: string, state: string, fields: Fields, ttlMs: number, owner: Owner): Promise<string> {
    let bytes = RECORD_BYTES + sizeOfState(state);
    for (const [field, value] of fields) bytes += sizeOfField(field, value);
    const args = [String(ttlMs), state, ...[...fields].flat()];
    const charge = { owner, taskId, bytes, what: 'another task', ttlMs };
    const [, earlier] = await this.#shares.write(CREATE, keyOf(taskId), args, charge);
    return earlier ?? state;
  }

  readState(taskId: string): Promise<string | undefined> {
    return this.#redis.get(keyOf(taskId), 'state');
  }

  readFields(taskId: string): Promise<Fields> {
    return this.#redis.read(keyOf(taskId));
  }

  readForClaim(taskId: string, field: string): Promise<string | undefined> {
    return confirmIfStale(() => this.#redis.get(keyOf(taskId), field));
  }

  async claim(taskId: string, field: string, value: string, owner: Owner): Promise<string> {
    const charge = { owner, taskId, bytes: sizeOfField(field, value), what: "the value of this task's step" };
    const [, earlier] = await this.#shares.write(CLAIM, keyOf(taskId), [field, value], charge);
    return earlier ?? value;
  }

  async replace(
    taskId: string,
    before: string,
    after: string,
    change: TaskChange | undefined,
    owner: Owner,
  ): Promise<boolean> {
    const message = change ? JSON.stringify({ v: MESSAGE_VERSION, ...change }) : '';
    const isLast = change?.isFinished;
    const args = [before, after, isLast ? 'last' : '', this.#redis.channel, message];
    // A write without a `change` only counts a worker's runs, and is never refused.
    const bytes = change ? sizeOfState(after) - sizeOfState(before) : 0;
    const what = isLast ? "this task's result" : "this task's questions and answers";
    const [outcome] = await this.#shares.write(REPLACE, keyOf(taskId), args, { owner, taskId, bytes, what });
    if (outcome !== 'written') return false;
    if (isLast) await this.#shares.settle(owner, taskId, RECORD_BYTES + Buffer.byteLength(after));
    return true;
  }

  async remove(taskId: string, owner: Owner): Promise<void> {
    await this.#redis.remove(keyOf(taskId));
    await this.#shares.release(owner, taskId);
  }

  countQueued(owner: Owner): Promise<Usage> {
    return this.#queue.count(owner);
  }

  async enqueue(job: TaskJob, owner: Owner): Promise<void> {
    const { taskId, answers } = job;
    if (answers && owner !== undefined) {
      const bytes = Buffer.byteLength(JSON.stringify(answers));
      await this.#shares.write(MAKE_ROOM, keyOf(taskId), [], { owner, taskId, bytes, what: 'these answers' });
    }
    await this.#queue.add(job, owner);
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
}

function receive(text: string, user: TaskStoreUser): void {
  try {
    const { v, taskId, isFinished } = JSON.parse(text) as TaskChange & { v: number };
    if (v === MESSAGE_VERSION) user.onChange({ taskId, isFinished });
  } catch (err) {
    user.log.warn({ err }, 'Ignored a message on the channel of tasks. Let only mcp-mount publish there.');
  }
}
