import type { ExtensionHost, Queue } from '#core';
import { TaskRecords } from './store/task-records.js';
import type { TaskStorage } from './store/task-storage.js';
import { TaskNotices } from './task-notices.js';
import { TASK_OPTION } from './task-option.js';
import { TaskWorker } from './worker/task-worker.js';

/** A record that exists once a source's tool has made a task. Nothing else tells a worker that it is needed. */
const IN_USE_KEY = 'tasks-in-use';

/** The start and end of a server's tasks. Their queue is opened only by a server that has a use for it. */
export class TaskService {
  readonly records: TaskRecords;
  readonly notices: TaskNotices;
  readonly #host: ExtensionHost;
  readonly #storage: TaskStorage;
  readonly #concurrency: number;
  readonly #announceUse: (payload: null) => Promise<void>;
  /** Workers that are draining, and still have to hear of cancellations. */
  readonly #leaving = new Map<TaskWorker, Promise<void>>();
  #phase: 'closed' | 'connected' | 'working' = 'closed';
  #opening: Promise<Queue> | undefined;
  #queue: Queue | undefined;
  #worker: TaskWorker | undefined;
  #hasAnnouncedUse = false;

  constructor(host: ExtensionHost, storage: TaskStorage, concurrency: number) {
    const { replicas, sealer } = storage;
    this.#host = host;
    this.#storage = storage;
    this.#concurrency = concurrency;
    this.records = new TaskRecords(replicas, sealer, (change) => this.notices.changed(change));
    this.notices = new TaskNotices(host, this.records, () => this.#workers());
    this.#announceUse = replicas.topic(IN_USE_KEY, () => this.#openInBackground());
    replicas.onRecovered(async () => {
      if (this.#worker) this.#worker.recoveredAt = performance.now();
      this.notices.refreshAll();
      if (await this.#isNeeded()) this.#openInBackground();
    });
  }

  /** `isWanted` opens the queue whatever tools the server has. */
  async connect(isWanted: boolean): Promise<void> {
    await this.#storage.connect?.();
    this.#phase = 'connected';
    if (isWanted || (await this.#isNeeded())) await this.queue();
  }

  /** Opens the queue on its first use. */
  queue(): Promise<Queue> {
    if (this.#phase === 'closed')
      throw new Error('The server has shut down, so its tasks cannot be reached.');
    return (this.#opening ??= this.#open());
  }

  /** Has every worker open the queue, now and at later starts, since none can see the tools of a source. */
  async announceUse(): Promise<void> {
    if (this.#hasAnnouncedUse) return;
    await this.#storage.replicas.write(IN_USE_KEY, 'v1', '');
    await this.#announceUse(null);
    this.#hasAnnouncedUse = true;
  }

  /** Handlers need the lifespan, so this comes after it. */
  startWork(): void {
    this.#phase = 'working';
    if (this.#queue)
      this.#worker ??= new TaskWorker(this.#host, this.records, this.#queue, this.#concurrency);
    else if (hasTaskTool(this.#host)) this.#openInBackground();
  }

  /** Only the first call after `startWork` sets the time. */
  async drain(drainMs: number): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    if (this.#phase === 'working') this.#phase = 'connected';
    if (worker) {
      const drained = worker.drain(drainMs).finally(() => this.#leaving.delete(worker));
      this.#leaving.set(worker, drained);
    }
    await Promise.all(this.#leaving.values());
  }

  async disconnect(): Promise<void> {
    this.#phase = 'closed';
    await this.#opening?.catch(() => {});
    this.#opening = this.#queue = undefined;
    await this.#storage.disconnect?.();
  }

  async #isNeeded(): Promise<boolean> {
    if (this.#queue || hasTaskTool(this.#host)) return true;
    const hasSources = this.#host.catalog.snapshot.sources.length > 0;
    return hasSources && (await this.#storage.replicas.read(IN_USE_KEY)).size > 0;
  }

  async #open(): Promise<Queue> {
    try {
      this.#queue = await this.#storage.replicas.openQueue('tasks');
    } catch (error) {
      this.#opening = undefined;
      throw error;
    }
    if (this.#phase === 'working') this.startWork();
    return this.#queue;
  }

  #openInBackground(): void {
    if (this.#phase === 'closed') return;
    this.queue().catch((err: unknown) => this.#host.log.error({ err }, 'Could not open the queue of tasks.'));
  }

  #workers(): TaskWorker[] {
    return [...this.#leaving.keys(), ...(this.#worker ? [this.#worker] : [])];
  }
}

/** Whether a registered tool can run as a task. */
export function hasTaskTool({ catalog }: ExtensionHost): boolean {
  return [...catalog.snapshot.registered.tools.values()].some(({ item }) => item.option(TASK_OPTION));
}
