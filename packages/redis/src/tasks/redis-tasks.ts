import { wholeNumber } from '#core';
import { CONNECT_TASKS, type TaskStore } from '#tasks';
import type { RedisOptions } from '../options.js';
import { Target } from '../target.js';
import { loadBullMq } from './bullmq.js';
import { JobQueue } from './job-queue.js';
import { RedisTaskConnection } from './task-connection.js';

/** The options of `redisTasks`: which Redis to use, and this replica's part in the work. */
export type RedisTasksOptions = RedisOptions & {
  /** Default: `true`. With `false` this replica creates tasks and answers for them, and others run them. */
  worker?: boolean;
  /**
   * How long a silent worker keeps its tasks before they go to another. Default: 10,000.
   * Raise it for handlers that block the event loop for seconds.
   */
  lockMs?: number;
  /**
   * How many bytes the tasks of one signed-in caller may hold. By default that depends on Redis's memory:
   * a caller who holds much is refused only once three quarters of it are in use.
   */
  maxBytesPerCaller?: number;
};

/**
 * Keeps tasks in Redis and queues them with BullMQ, so that they outlive any replica.
 * It connects when the server starts, which fails if Redis cannot be reached, and disconnects when it closes.
 */
export function redisTasks(options: RedisTasksOptions): TaskStore {
  const target = new Target('redisTasks', options);
  const { worker: isWorker = true } = options;
  if (typeof isWorker !== 'boolean') throw new TypeError('The worker of redisTasks must be true or false.');
  const lockMs = wholeNumber('lockMs', options.lockMs, 10_000, 100);
  const maxBytes = wholeNumber('maxBytesPerCaller', options.maxBytesPerCaller, undefined);
  return {
    async [CONNECT_TASKS](user) {
      const queue = new JobQueue(await loadBullMq(), target.namespace(user.serverName), { isWorker, lockMs });
      const connection = new RedisTaskConnection(target, user, queue, maxBytes);
      await connection.open();
      return connection;
    },
  };
}
