import type { ExtensionHost } from '../extensions/extension.js';
import { taskNotice, taskOfTopic, topicOfTask } from './task-notice.js';
import { TaskRecords } from './task-records.js';
import { isOpen } from './task-state.js';
import { CONNECT_TASKS, type TaskChange, type TaskStore } from './task-store.js';
import { TaskWorker } from './task-worker.js';

const REREAD_MS = 1000;

/** The start and end of a server's tasks, and the way from their changes to its listeners and handlers. */
export class TaskService {
  readonly #store: TaskStore;
  readonly #parts: ExtensionHost;
  readonly #concurrency: number;
  #records: TaskRecords | undefined;
  #worker: TaskWorker | undefined;
  /** Workers that are draining, and still have to hear of cancellations. */
  readonly #leaving = new Map<TaskWorker, Promise<void>>();

  constructor(store: TaskStore, parts: ExtensionHost, concurrency: number) {
    this.#concurrency = concurrency;
    this.#store = store;
    this.#parts = parts;
  }

  get records(): TaskRecords {
    if (this.#records) return this.#records;
    throw new Error('The server has shut down, so its tasks cannot be reached.');
  }

  async connect(): Promise<void> {
    const { serverName, log } = this.#parts;
    const onChange = (change: TaskChange): void => this.#changed(change);
    const onRecovered = (): void => this.#recover();
    this.#records = new TaskRecords(
      await this.#store[CONNECT_TASKS]({ serverName, log, onChange, onRecovered }),
    );
  }

  /** Handlers need the lifespan, so this comes after it. */
  startWork(): void {
    this.#worker ??= new TaskWorker(this.#parts, this.records, this.#concurrency);
  }

  /** Only the first call after `startWork` sets the time. */
  async drain(drainMs: number): Promise<void> {
    const worker = this.#worker;
    this.#worker = undefined;
    if (worker) {
      const drained = worker.drain(drainMs).finally(() => this.#leaving.delete(worker));
      this.#leaving.set(worker, drained);
    }
    await Promise.all(this.#leaving.values());
  }

  async disconnect(): Promise<void> {
    const records = this.#records;
    this.#records = undefined;
    await records?.store.close();
  }

  /** Tells the task's listeners how it stands, and stops its handler if it is over. Never rejects. */
  async refresh(taskId: string): Promise<void> {
    if (!this.#records) return;
    try {
      const task = await this.#records.read(taskId);
      if (task) this.#parts.hub.deliver(taskNotice(task));
      if (!task || !isOpen(task)) this.#stop(taskId);
    } catch (err) {
      this.#parts.log.debug({ err }, 'Could not read a task that has changed. Trying again.');
      setTimeout(() => this.#isOfInterest(taskId) && void this.refresh(taskId), REREAD_MS).unref();
    }
  }

  #changed({ taskId, isFinished }: TaskChange): void {
    if (isFinished) this.#stop(taskId);
    if (this.#parts.hub.has(topicOfTask(taskId))) void this.refresh(taskId);
  }

  #recover(): void {
    const watched = this.#parts.hub.topics().flatMap((topic) => taskOfTopic(topic) ?? []);
    for (const taskId of new Set([...watched, ...this.#running()])) void this.refresh(taskId);
  }

  #isOfInterest(taskId: string): boolean {
    return this.#parts.hub.has(topicOfTask(taskId)) || this.#running().includes(taskId);
  }

  #workers(): TaskWorker[] {
    return [...this.#leaving.keys(), ...(this.#worker ? [this.#worker] : [])];
  }

  #running(): string[] {
    return this.#workers().flatMap((worker) => worker.taskIds);
  }

  #stop(taskId: string): void {
    for (const worker of this.#workers()) worker.stop(taskId);
  }
}
