import { randomUUID } from 'node:crypto';
import type { Job } from 'bullmq';
import type { TaskJob } from '#tasks';
import type { QueueClients } from './bullmq.js';

/** After a break in contact, workers get between these times to renew their locks before any job is moved. */
const SHORTEST_GRACE_MS = 2000;
const LONGEST_GRACE_MS = 5000;
const LONGEST_TURN_MS = 60_000;
/** A shorter gap between two turns is normal in a busy process, and is no break in contact. */
const SHORTEST_BREAK_MS = 500;

/**
 * Renews this worker's locks, and then puts back in the queue the jobs whose workers have died.
 *
 * A lock also runs out while Redis itself is paused or down, and BullMQ would then count its job as lost.
 * Here a worker takes such a lock again, unless another has started the job since (`ats` counts the starts).
 * The key `contact` runs out in the same way, which tells a worker that it cannot trust a missing lock.
 *
 * Gives whether the contact was unbroken, and then the tokens of the jobs that now belong to others.
 */
const RENEW = `
local active, wait, marker, meta, lastSweep, contact = unpack(KEYS)
local base, lockMs, turnMs, breakMs, maySweep = unpack(ARGV, 1, 5)
local reply = { redis.call('PEXPIRE', contact, breakMs) }

for i = 6, #ARGV, 3 do
  local id, token, starts = unpack(ARGV, i, i + 2)
  local lock = base .. id .. ':lock'
  local holder = redis.call('GET', lock)
  if holder == token then
    redis.call('PEXPIRE', lock, lockMs)
  elseif not holder and (tonumber(redis.call('HGET', base .. id, 'ats')) or 0) <= tonumber(starts)
    and (redis.call('LREM', active, 1, id) == 1 or redis.call('LREM', wait, -1, id) == 1) then
    redis.call('LPUSH', active, id)
    redis.call('SET', lock, token, 'PX', lockMs)
  else
    table.insert(reply, token)
  end
end

if reply[1] == 0 then
  redis.pcall('SET', contact, '', 'PX', breakMs)
elseif maySweep == '1' and redis.call('HEXISTS', meta, 'paused') == 0
  and redis.call('SET', lastSweep, '', 'NX', 'PX', turnMs) then
  for _, id in ipairs(redis.call('LRANGE', active, 0, -1)) do
    if redis.call('EXISTS', base .. id .. ':lock') == 0 then
      redis.call('LREM', active, 1, id)
      redis.call('RPUSH', wait, id)
      redis.call('ZADD', marker, 0, '0')
    end
  end
end
return reply`;

interface Held {
  readonly job: Job<TaskJob>;
  readonly lost: AbortController;
}

/** The locks on the jobs that this worker runs. They outlast the connections on which they were taken. */
export class JobLocks {
  /** How often `renew` is to be called. */
  readonly turnMs: number;
  readonly #lockMs: number;
  readonly #breakMs: number;
  readonly #graceMs: number;
  readonly #workerId = randomUUID();
  /** By token. */
  readonly #held = new Map<string, Held>();
  #tokens = 0;
  #inContactSince = Infinity;

  constructor(lockMs: number) {
    this.#lockMs = lockMs;
    this.turnMs = Math.min(Math.ceil(lockMs / 5), LONGEST_TURN_MS);
    this.#breakMs = Math.max(3 * this.turnMs, SHORTEST_BREAK_MS);
    this.#graceMs = Math.min(Math.max(lockMs / 2, SHORTEST_GRACE_MS), LONGEST_GRACE_MS);
  }

  newToken(): string {
    return `${this.#workerId}:${this.#tokens++}`;
  }

  /** Keeps the lock until `release`. The signal aborts if the job has gone to another run. */
  hold(token: string, job: Job<TaskJob>): AbortSignal {
    // A job comes twice if another replica has moved it while this one was cut off.
    for (const [other, held] of this.#held) if (held.job.id === job.id) this.#lose(other);
    const lost = new AbortController();
    this.#held.set(token, { job, lost });
    return lost.signal;
  }

  release(token: string): void {
    this.#held.delete(token);
  }

  /** `isNewContact` says that the connections have just been opened. */
  async renew({ group, client, queue }: QueueClients, isNewContact: boolean): Promise<void> {
    const names = ['active', 'wait', 'marker', 'meta', 'stalled-check', `contact:${this.#workerId}`];
    const maySweep = !isNewContact && performance.now() - this.#inContactSince >= this.#graceMs;
    const args = [queue.toKey(''), this.#lockMs, this.turnMs, this.#breakMs, Number(maySweep)];
    for (const [token, { job }] of this.#held) args.push(job.id!, token, job.attemptsStarted);

    const renewal = client.eval(RENEW, names.length, ...names.map((name) => queue.toKey(name)), ...args);
    const [wasInContact, ...lost] = (await group.watch(client, renewal)) as [number | string, ...string[]];
    if (isNewContact || Number(wasInContact) === 0) this.#inContactSince = performance.now();
    for (const token of lost) this.#lose(token);
  }

  #lose(token: string): void {
    this.#held.get(token)?.lost.abort();
    this.#held.delete(token);
  }
}
