import { setImmediate as nextTurn } from 'node:timers/promises';
import { Notice, type Exchange, type ExtensionHost, type Watch } from '#core';
import { TaskRecords } from './store/task-records.js';
import { detailsOf, isOpen, type TaskState } from './store/task-state.js';
import { CONNECT_TASKS, type TaskChange, type TaskStore } from './store/task-store.js';
import { TaskWorker } from './worker/task-worker.js';

const REREAD_MS = 1000;
const TASK_TOPIC = 'task:';

function topicOfTask(taskId: string): string {
  return TASK_TOPIC + taskId;
}

/** Its sequence lets a stream skip a state that it has already sent. */
function taskNotice(task: TaskState): Notice {
  return new Notice(topicOfTask(task.taskId), 'notifications/tasks', detailsOf(task), task.updatedAt);
}

/** The start and end of a server's tasks, and the way from their changes to its listeners and handlers. */
export class TaskService {
  readonly #store: TaskStore;
  readonly #host: ExtensionHost;
  readonly #concurrency: number;
  #records: TaskRecords | undefined;
  #worker: TaskWorker | undefined;
  /** Workers that are draining, and still have to hear of cancellations. */
  readonly #leaving = new Map<TaskWorker, Promise<void>>();

  constructor(store: TaskStore, host: ExtensionHost, concurrency: number) {
    this.#concurrency = concurrency;
    this.#store = store;
    this.#host = host;
  }

  get records(): TaskRecords {
    if (this.#records) return this.#records;
    throw new Error('The server has shut down, so its tasks cannot be reached.');
  }

  async connect(): Promise<void> {
    const { serverName, log } = this.#host;
    const onChange = (change: TaskChange): void => this.#changed(change);
    const onRecovered = (): void => this.#recover();
    this.#records = new TaskRecords(
      await this.#store[CONNECT_TASKS]({ serverName, log, onChange, onRecovered }),
    );
  }

  /** Handlers need the lifespan, so this comes after it. */
  startWork(): void {
    this.#worker ??= new TaskWorker(this.#host, this.records, this.#concurrency);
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

  /** A stream is first told how each task stands, since it may have ended before anyone listened. */
  watch(taskIds: readonly string[], exchange: Exchange): Watch {
    return {
      accepted: taskIds,
      topics: taskIds.map(topicOfTask),
      onOpen: () => void this.#refreshAll(taskIds, exchange),
    };
  }

  /** Each may hold a large result, so they go one at a time, and no faster than `reader` takes them. */
  async #refreshAll(taskIds: Iterable<string>, reader?: Exchange): Promise<void> {
    for (const taskId of taskIds) {
      if (this.#isOfInterest(taskId)) await this.#refresh(taskId);
      await (reader?.whenWritable?.() ?? nextTurn());
    }
  }

  /** Tells the task's listeners how it stands, and stops its handler if it is over. Never rejects. */
  async #refresh(taskId: string): Promise<void> {
    if (!this.#records) return;
    try {
      const task = await this.#records.read(taskId);
      if (task) this.#host.hub.deliver(taskNotice(task));
      if (!task || !isOpen(task)) this.#stop(taskId);
    } catch (err) {
      this.#host.log.debug({ err }, 'Could not read a task that has changed. Trying again.');
      setTimeout(() => this.#isOfInterest(taskId) && void this.#refresh(taskId), REREAD_MS).unref();
    }
  }

  #changed({ taskId, isFinished }: TaskChange): void {
    if (isFinished) this.#stop(taskId);
    if (this.#host.hub.has(topicOfTask(taskId))) void this.#refresh(taskId);
  }

  #recover(): void {
    const topics = this.#host.hub.topics().filter((topic) => topic.startsWith(TASK_TOPIC));
    const watched = topics.map((topic) => topic.slice(TASK_TOPIC.length));
    void this.#refreshAll(new Set([...this.#running(), ...watched]));
  }

  #isOfInterest(taskId: string): boolean {
    return this.#host.hub.has(topicOfTask(taskId)) || this.#running().includes(taskId);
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
