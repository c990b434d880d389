import { NoRoomError, type Broadcast, type ExtensionHost } from '#core';
import type { EventType } from './event-type.js';
import { MAX_LOG_BYTES } from './limits.js';
import { append, type Appended, type Draft } from './log/append.js';
import type { Streams } from './push/streams.js';
import { fanOutJob, QUEUE } from './webhooks/jobs.js';

const BATCH_EVENTS = 100;
const BATCH_LENGTH = 512 * 1024;

interface Batch {
  readonly drafts: Draft[];
  length: number;
  readonly stored: Promise<void>;
}

let lastAt = 0;

/** The time, with a fraction that tells apart the events of one millisecond. */
function nextAt(): number {
  const now = Date.now();
  return (lastAt = Math.floor(lastAt) === now ? lastAt + 0.001 : now);
}

/** Stores one server's events, and tells its streams and its webhook workers of them. */
export class Publisher {
  readonly #host: ExtensionHost;
  readonly #streams: Streams;
  readonly #retentionMs: number;
  readonly #broadcast: Broadcast<Appended>;
  /** By log, the newest batch. A process writes one at a time, so that its emits do not compete for the head. */
  readonly #batches = new Map<string, Batch>();

  constructor(host: ExtensionHost, streams: Streams, retentionMs: number) {
    this.#host = host;
    this.#streams = streams;
    this.#retentionMs = retentionMs;
    this.#broadcast = host.replicas.topic('events', (appended: Appended) => streams.offer(appended));
  }

  publish(type: EventType, key: string, event: Omit<Draft, 'at'>): Promise<void> {
    const newest = this.#batches.get(key);
    const hasRoom = newest && newest.drafts.length < BATCH_EVENTS && newest.length < BATCH_LENGTH;
    const batch = hasRoom ? newest : this.#newBatch(type, key, newest?.stored);
    batch.drafts.push({ ...event, at: nextAt() });
    batch.length += event.json.length;
    return batch.stored;
  }

  #newBatch(type: EventType, key: string, previous: Promise<void> | undefined): Batch {
    const write = async (): Promise<void> => {
      await Promise.allSettled([previous]);
      // This closes the batch, so a later event starts the next one.
      batch.length = Infinity;
      try {
        await this.#store(type, key, batch.drafts);
      } finally {
        if (this.#batches.get(key) === batch) this.#batches.delete(key);
      }
    };
    const batch: Batch = { drafts: [], length: 0, stored: write() };
    this.#batches.set(key, batch);
    return batch;
  }

  #store(type: EventType, key: string, drafts: readonly Draft[]): Promise<void> {
    const { replicas, log } = this.#host;
    const full = (bound: string): RangeError =>
      new RangeError(
        `${type.label}: the log for this audience has reached ${bound}, so the event was not stored. ` +
          'Send less data, or give events() a shorter retentionMs.',
      );
    return replicas.withQueue(QUEUE, async (queue) => {
      const appended = await append(replicas, key, drafts, this.#retentionMs).catch((error: unknown) => {
        throw error instanceof NoRoomError ? full(error.bound) : error;
      });
      if (!appended) throw full(`its limit of ${MAX_LOG_BYTES} bytes (64 MiB)`);
      this.#streams.offer(appended);
      await Promise.all([
        // Also for a repeat, whose first emit may have failed at this point.
        queue.add(fanOutJob(type.name, key)),
        // Streams read the log when the backend has recovered, and at each heartbeat.
        this.#broadcast(appended).catch((err: unknown) =>
          log.warn({ err, event: type.name }, 'The streams of other replicas will get an event late.'),
        ),
      ]);
    });
  }
}
