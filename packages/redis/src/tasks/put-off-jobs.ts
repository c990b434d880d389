import type { QueueClients } from './bullmq.js';

/** Takes a job's id. Moves it from the delayed jobs to the head of the queue, and wakes no other worker. */
const BRING_FORWARD = `
if redis.call('ZREM', KEYS[1], ARGV[1]) == 1 then redis.call('RPUSH', KEYS[2], ARGV[1]) end`;

/** The key by which a worker says that it has no free lane for jobs that it has yet to try. */
export const BUSY_KEY = 'busy';
const BUSY_MS = 60_000;
/** A job is missing from the delayed ones whenever it is due or being tried, so it is not forgotten at once. */
const REMEMBER_MS = 10 * 60_000;

/**
 * Gives this worker one early try at each job that another has put off. In a deploy only some workers can run
 * a task, and this way it reaches one of them soon, however long the others put it off.
 */
export class PutOffJobs {
  /** The jobs that this worker has put off itself, and when each was last seen. */
  readonly #tried = new Map<string, number>();
  /** The one that is due first comes last. */
  #untried: string[] = [];

  markTried(jobId: string): void {
    this.#tried.set(jobId, performance.now());
  }

  async look({ group, client, queue }: QueueClients, isBusy: boolean): Promise<void> {
    const delayed = await group.watch(client, client.zrange(queue.toKey('delayed'), 0, -1));
    const now = performance.now();
    for (const jobId of delayed) if (this.#tried.has(jobId)) this.#tried.set(jobId, now);
    for (const [jobId, seenAt] of this.#tried) if (now - seenAt > REMEMBER_MS) this.#tried.delete(jobId);
    this.#untried = delayed.filter((jobId) => !this.#tried.has(jobId)).reverse();
    if (!isBusy || this.#untried.length === 0) return;
    await group.watch(client, client.set(queue.toKey(BUSY_KEY), '', 'PX', BUSY_MS));
  }

  /** Makes an untried job the next in the queue. If another worker takes it first, the next look finds it again. */
  bringForward({ group, client, queue }: QueueClients): Promise<unknown> | undefined {
    const jobId = this.#untried.pop();
    if (jobId === undefined) return undefined;
    return group.watch(
      client,
      client.eval(BRING_FORWARD, 2, queue.toKey('delayed'), queue.toKey('wait'), jobId),
    );
  }
}
