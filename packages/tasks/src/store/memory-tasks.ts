import { deserialize, serialize } from 'node:v8';
import { fitsFairly, startTimer, type Fields, type Usage } from '#core';
import { MemoryQueue } from './memory-queue.js';
import {
  CONNECT_TASKS,
  NoRoomError,
  type JobConsumer,
  type JobHandler,
  type Owner,
  type TaskChange,
  type TaskConnection,
  type TaskJob,
  type TaskStore,
  type TaskStoreUser,
} from './task-store.js';

/** Long text is kept outside the heap, whose limit the app needs for itself. */
type Packed = string | Buffer;

interface Share {
  readonly owner: Owner;
  bytes: number;
  /** How much the owner's latest large result made its task grow, or would have if it had fitted. */
  resultBytes: number;
}

interface TaskRecord {
  state: Packed;
  /** Gone once the task is finished. */
  fields: Map<string, Packed> | undefined;
  /** The size of the fields that the task began with, and of those that it has added. */
  readonly firstBytes: number;
  addedBytes: number;
  /** What it counts for in its owner's share. */
  bytes: number;
  readonly share: Share;
  readonly expiry: NodeJS.Timeout;
}

const CAPACITY_BYTES = 128 * 1024 * 1024;
/** About what the engine spends on a record with its timer and job, and on a field, beside their text. */
const RECORD_BYTES = 896;
const FIELD_BYTES = 96;
/** Set aside for each open task, so that a full store still takes its status, a few small steps and its failure. */
const WORKING_BYTES = 4096;
/** New tasks of a large holder are refused earlier than its writes, which leaves room to the tasks that it has. */
const RESERVED_FROM_NEW_TASKS = 1 / 4;
const LONG_TEXT = 4096;

/** The tasks of one server in one process. They outlive a connection. */
export function memoryTasks(): TaskStore {
  let tasks: MemoryTasks | undefined;
  return { [CONNECT_TASKS]: async (user) => (tasks ??= new MemoryTasks(user)) };
}

class MemoryTasks implements TaskConnection {
  readonly isShared = false;
  readonly #user: TaskStoreUser;
  readonly #records = new Map<string, TaskRecord>();
  readonly #shares = new Map<Owner, Share>();
  readonly #queue = new MemoryQueue();
  #bytes = 0;

  constructor(user: TaskStoreUser) {
    this.#user = user;
  }

  async create(taskId: string, state: string, fields: Fields, ttlMs: number, owner: Owner): Promise<string> {
    const existing = this.#records.get(taskId);
    if (existing) return unpack(existing.state);
    const share = this.#shares.get(owner) ?? { owner, bytes: 0, resultBytes: 0 };
    const packed = new Map([...fields].map(([field, value]) => [field, pack(value)]));
    const firstBytes = [...packed].reduce((sum, [field, value]) => sum + sizeOfField(field, value), 0);
    const content = { state: pack(state), fields: packed, firstBytes, addedBytes: 0 };
    const bytes = sizeOfOpen(content);

    // A task is likely to need as much for its result as the one before, and it is better refused than failed.
    // Where there is only one caller, the last call that begins within the limit is taken whole.
    const needed = share.resultBytes + (owner === undefined ? WORKING_BYTES : bytes);
    if (!this.#fits(needed, share, RESERVED_FROM_NEW_TASKS)) throw this.#noRoom('another task', share);

    const expiry = startTimer(ttlMs, () => void this.remove(taskId)).unref();
    const record = { ...content, bytes: 0, share, expiry };
    this.#records.set(taskId, record);
    this.#shares.set(owner, share);
    this.#resize(record, bytes);
    return state;
  }

  async readState(taskId: string): Promise<string | undefined> {
    const record = this.#records.get(taskId);
    return record && unpack(record.state);
  }

  async readFields(taskId: string): Promise<Fields> {
    const fields = this.#records.get(taskId)?.fields ?? [];
    return new Map([...fields].map(([field, value]) => [field, unpack(value)]));
  }

  async readForClaim(taskId: string, field: string): Promise<string | undefined> {
    const record = this.#records.get(taskId);
    if (!record?.fields) return undefined;
    const value = record.fields.get(field);
    if (value !== undefined) return unpack(value);
    const addedBytes = record.addedBytes + sizeOfField(field, '');
    this.#requireRoom('another step', record, sizeOfOpen({ ...record, addedBytes }));
    return undefined;
  }

  async claim(taskId: string, field: string, value: string): Promise<string> {
    const record = this.#records.get(taskId);
    if (!record?.fields) return value;
    const earlier = record.fields.get(field);
    if (earlier !== undefined) return unpack(earlier);
    const packed = pack(value);
    const addedBytes = record.addedBytes + sizeOfField(field, packed);
    const bytes = sizeOfOpen({ ...record, addedBytes });
    this.#requireRoom("the value of this task's step", record, bytes);
    record.fields.set(field, packed);
    record.addedBytes = addedBytes;
    this.#resize(record, bytes);
    return value;
  }

  async replace(taskId: string, before: string, after: string, change?: TaskChange): Promise<boolean> {
    const record = this.#records.get(taskId);
    if (!record || unpack(record.state) !== before) return false;
    const state = pack(after);
    const bytes = change?.isFinished ? RECORD_BYTES + sizeOf(state) : sizeOfOpen({ ...record, state });
    if (change?.isFinished) {
      if (bytes > record.bytes) record.share.resultBytes = bytes - record.bytes;
      this.#requireRoom("this task's result", record, bytes);
      record.fields = undefined;
    } else if (change) {
      // A write without a `change` only counts a worker's runs, and is never refused.
      this.#requireRoom("this task's questions and answers", record, bytes);
    }
    record.state = state;
    this.#resize(record, bytes);
    if (change) this.#user.onChange(change);
    return true;
  }

  async remove(taskId: string): Promise<void> {
    const record = this.#records.get(taskId);
    if (!record) return;
    clearTimeout(record.expiry);
    this.#records.delete(taskId);
    this.#queue.delete(taskId);
    this.#resize(record, 0);
    if (record.share.bytes === 0) this.#shares.delete(record.share.owner);
  }

  async countQueued(owner: Owner): Promise<Usage> {
    return this.#queue.count(owner);
  }

  /** No crash can come between a job and the record of its answers here, so the job need not hold them. */
  async enqueue({ v, taskId, round }: TaskJob, owner: Owner): Promise<void> {
    this.#queue.add({ v, taskId, round }, owner);
  }

  async withdraw({ taskId }: TaskJob): Promise<void> {
    this.#queue.delete(taskId);
  }

  async hasBusyWorker(): Promise<boolean> {
    return false;
  }

  work(handle: JobHandler, concurrency: number): JobConsumer {
    return this.#queue.consume(handle, concurrency);
  }

  async close(): Promise<void> {}

  #resize(record: TaskRecord, bytes: number): void {
    this.#bytes += bytes - record.bytes;
    record.share.bytes += bytes - record.bytes;
    record.bytes = bytes;
  }

  #fits(bytes: number, share: Share, reservedPart?: number): boolean {
    const own = share.owner === undefined ? undefined : share.bytes;
    return fitsFairly(bytes, { total: this.#bytes, own }, CAPACITY_BYTES, reservedPart);
  }

  /** Throws unless the record may have this size. */
  #requireRoom(what: string, record: TaskRecord, bytes: number): void {
    const growth = bytes - record.bytes;
    if (growth > 0 && !this.#fits(growth, record.share)) throw this.#noRoom(what, record.share);
  }

  #noRoom(what: string, { owner }: Share): NoRoomError {
    const limit = owner === undefined ? 'the limit' : "this caller's share of the limit";
    return new NoRoomError(
      `There is no room for ${what} within ${limit} of ${CAPACITY_BYTES} bytes for the tasks in this process. ` +
        'Try again when some have expired, or give the server a shorter ttlMs or redisTasks.',
    );
  }
}

function pack(text: string): Packed {
  return text.length < LONG_TEXT ? text : serialize(text);
}

function unpack(packed: Packed): string {
  return typeof packed === 'string' ? packed : (deserialize(packed) as string);
}

/** V8 keeps a whole string at two bytes a character if one character needs that. */
function sizeOf(packed: Packed): number {
  return Buffer.byteLength(packed) === packed.length ? packed.length : packed.length * 2;
}

function sizeOfField(field: string, value: Packed): number {
  return FIELD_BYTES + sizeOf(field) + sizeOf(value);
}

function sizeOfOpen(record: Pick<TaskRecord, 'state' | 'firstBytes' | 'addedBytes'>): number {
  return RECORD_BYTES + record.firstBytes + Math.max(sizeOf(record.state) + record.addedBytes, WORKING_BYTES);
}
