import type { Queue } from 'bullmq';
import type { JobConsumer, JobHandler, TaskJob } from '#core';
import type { ConnectionGroup } from '../connection-group.js';
import {
  openClients,
  type BullMq,
  type QueueClients,
  type QueueSettings,
  type WorkerClients,
} from './bullmq.js';
import { JobRunner } from './job-runner.js';

function idOf({ taskId, round }: TaskJob): string {
  return `${taskId}-${round}`;
}

/** One server's BullMQ queue, on the connections of the newest group. In an outage its operations fail at once. */
export class JobQueue {
  readonly #bullMq: BullMq;
  readonly #namespace: string;
  readonly #settings: QueueSettings;
  #clients!: QueueClients | WorkerClients;
  #runner: JobRunner | undefined;

  constructor(bullMq: BullMq, namespace: string, settings: QueueSettings) {
    this.#bullMq = bullMq;
    this.#namespace = namespace;
    this.#settings = settings;
  }

  async join(group: ConnectionGroup): Promise<void> {
    const clients = (this.#clients = await openClients(this.#bullMq, group, this.#namespace, this.#settings));
    if ('worker' in clients) await this.#runner?.moveTo(clients);
  }

  count(): Promise<number> {
    return this.#run((queue) => queue.getWaitingCount());
  }

  async add(job: TaskJob): Promise<void> {
    const bytes = job.answers ? Buffer.byteLength(JSON.stringify(job.answers)) : 0;
    await this.#run((queue) => queue.add('task', job, { jobId: idOf(job) }), bytes);
  }

  async remove(job: TaskJob): Promise<void> {
    await this.#run((queue) => queue.remove(idOf(job)));
  }

  consume(handle: JobHandler, concurrency: number): JobConsumer | undefined {
    if (!('worker' in this.#clients)) return undefined;
    return (this.#runner = new JobRunner(this.#clients, handle, concurrency, this.#settings.lockMs));
  }

  async close(): Promise<void> {
    await this.#runner?.close();
  }

  #run<T>(operation: (queue: Queue<TaskJob>) => Promise<T>, bytes: number = 0): Promise<T> {
    const { group, client, queue } = this.#clients;
    return group.watch(client, operation(queue), { bytes });
  }
}
