import type { ExtensionHost, Queue } from '#core';
import { TaskRecords } from './store/task-records.js';
import type { TaskStorage } from './store/task-storage.js';
import { TaskNotices } from './task-notices.js';
import { TASK_OPTION } from './task-option.js';
import { TaskWorker } from './worker/task-worker.js';

/** A record that exists while there may be tasks of tools that a server does not have at its start, such as a source's. */
const IN_USE_KEY = 'tasks-in-use';
const DAY_MS = 24 * 60 * 60 * 1000;
/** It is written at most once a day, and outlasts the longest `ttlMs`. */
const IN_USE_TTL_MS = 25 * DAY_MS;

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
  /** When the other replicas next have to be told that there are tasks. Never, if they can see that by themselves. */
  #announceAt = 0;

  constructor(host: ExtensionHost, storage: TaskStorage, concurrency: number) {
    const { replicas, sealer } = storage;
    this.#host = host;
    this.#storage = storage;
    this.#concurrency = concurrency;
    this.records = new TaskRecords(replicas, sealer, (change) => this.notices.changed(change));
    this.notices = new TaskNotices(host, this.records, () => this.#workers());
    this.#announceUse = replicas.topic(IN_USE_KEY, () => this.#openInBackground());
    replicas.onRecovered(async () => {
      if (this.#worker) this.#worker.watchdog.recoveredAt = performance.now();
      this.notices.refreshAll();
      await this.#openIfInUse();
    });
  }

  /** `isWanted` opens the queue whatever tools the server has. */
  async connect(isWanted: boolean): Promise<void> {
    await this.#storage.connect?.();
    this.#phase = 'connected';
    await (isWanted ? this.#openAtStart() : this.openIfNeeded());
    await this.#openIfInUse();
  }

  async openIfNeeded(): Promise<void> {
    if (this.#phase !== 'closed' && hasTaskTool(this.#host)) await this.#openAtStart();
  }

  /** For a request. If the queue opens only now, every worker is told to open it, also at later starts. */
  async queue(): Promise<Queue> {
    if (this.#phase === 'closed')
      throw new Error('The server has shut down, so its tasks cannot be reached.');
    const queue = await this.#open();
    if (Date.now() < this.#announceAt) return queue;
    await this.#storage.replicas.write(IN_USE_KEY, 'v1', '', IN_USE_TTL_MS, { keep: true });
    await this.#announceUse(null);
    this.#announceAt = Date.now() + DAY_MS;
    return queue;
  }

  checkHolder(taskId: string): void {
    this.#worker?.watchdog.watch(taskId);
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

  async #openAtStart(): Promise<void> {
    await this.#open();
    this.#announceAt = Infinity;
  }

  async #openIfInUse(): Promise<void> {
    if (!this.#queue && (await this.#storage.replicas.read(IN_USE_KEY)).size > 0) this.#openInBackground();
  }

  #openInBackground(): void {
    if (this.#phase === 'closed') return;
    this.#open().catch((err: unknown) => this.#host.log.error({ err }, 'Could not open the queue of tasks.'));
  }

  #open(): Promise<Queue> {
    return (this.#opening ??= this.#storage.replicas.openQueue('tasks').then(
      (queue) => {
        this.#queue = queue;
        if (this.#phase === 'working') this.startWork();
        return queue;
      },
      (error: unknown) => {
        this.#opening = undefined;
        throw error;
      },
    ));
  }

  #workers(): TaskWorker[] {
    return [...this.#leaving.keys(), ...(this.#worker ? [this.#worker] : [])];
  }
}

/** Whether a registered tool can run as a task. */
export function hasTaskTool({ catalog }: ExtensionHost): boolean {
  return [...catalog.snapshot.registered.tools.values()].some(({ item }) => item.option(TASK_OPTION));
}
