import { setImmediate as nextTurn } from 'node:timers/promises';
import { Notice, type Exchange, type ExtensionHost, type Watch } from '#core';
import type { TaskChange, TaskRecords } from './store/task-records.js';
import { detailsOf, isOpen, type TaskState } from './store/task-state.js';
import type { TaskWorker } from './worker/task-worker.js';

const REREAD_MS = 1000;
const TASK_TOPIC = 'task:';

function topicOfTask(taskId: string): string {
  return TASK_TOPIC + taskId;
}

/** Its sequence lets a stream skip a state that it has already sent. */
function taskNotice(task: TaskState): Notice {
  return new Notice(topicOfTask(task.taskId), 'notifications/tasks', detailsOf(task), task.updatedAt);
}

/** Tells a task's listeners and its handler on this replica that the task has changed. */
export class TaskNotices {
  readonly #host: ExtensionHost;
  readonly #records: TaskRecords;
  readonly #workers: () => TaskWorker[];

  constructor(host: ExtensionHost, records: TaskRecords, workers: () => TaskWorker[]) {
    this.#host = host;
    this.#records = records;
    this.#workers = workers;
  }

  /** A stream is first told how each task stands, since it may have ended before anyone listened. */
  watch(taskIds: readonly string[], exchange: Exchange): Watch {
    return {
      accepted: taskIds,
      topics: taskIds.map(topicOfTask),
      onOpen: () => void this.#refreshEach(taskIds, exchange),
    };
  }

  changed({ taskId, isFinished }: TaskChange): void {
    if (isFinished) this.#stop(taskId);
    else this.#wake(taskId);
    if (this.#host.hub.has(topicOfTask(taskId))) void this.#refresh(taskId);
  }

  /** After an outage, in which changes may have been missed. */
  refreshAll(): void {
    const topics = this.#host.hub.topics().filter((topic) => topic.startsWith(TASK_TOPIC));
    const watched = topics.map((topic) => topic.slice(TASK_TOPIC.length));
    void this.#refreshEach(new Set([...this.#running(), ...watched]));
  }

  /** Each may hold a large result, so they go one at a time, and no faster than `reader` takes them. */
  async #refreshEach(taskIds: Iterable<string>, reader?: Exchange): Promise<void> {
    for (const taskId of taskIds) {
      if (this.#isOfInterest(taskId)) await this.#refresh(taskId);
      await (reader?.whenWritable?.() ?? nextTurn());
    }
  }

  /** Tells the task's listeners how it stands, and stops its handler if it is over. Never rejects. */
  async #refresh(taskId: string): Promise<void> {
    try {
      const task = (await this.#records.read(taskId))?.task;
      if (task) this.#host.hub.deliver(taskNotice(task));
      if (!task || !isOpen(task)) this.#stop(taskId);
      else if (task.status === 'working') this.#wake(taskId);
    } catch (err) {
      this.#host.log.debug({ err }, 'Could not read a task that has changed. Trying again.');
      setTimeout(() => this.#isOfInterest(taskId) && void this.#refresh(taskId), REREAD_MS).unref();
    }
  }

  #isOfInterest(taskId: string): boolean {
    return this.#host.hub.has(topicOfTask(taskId)) || this.#running().includes(taskId);
  }

  #running(): string[] {
    return this.#workers().flatMap((worker) => worker.taskIds);
  }

  #wake(taskId: string): void {
    for (const worker of this.#workers()) worker.wake(taskId);
  }

  #stop(taskId: string): void {
    for (const worker of this.#workers()) worker.stop(taskId);
  }
}
