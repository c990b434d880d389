import { visitPaced } from '#core';
import type { Appended } from '../log/append.js';
import { decodeEntry } from '../log/format.js';
import type { EventStream, Offer } from './event-stream.js';

/** The open streams of this process, by the logs that they read. */
export class Streams {
  readonly #byLog = new Map<string, Set<EventStream>>();

  add(key: string, stream: EventStream): void {
    this.#byLog.set(key, (this.#byLog.get(key) ?? new Set<EventStream>()).add(stream));
  }

  remove(key: string, stream: EventStream): void {
    const streams = this.#byLog.get(key);
    if (streams?.delete(stream) && streams.size === 0) this.#byLog.delete(key);
  }

  /** Hands new events to the streams of their log, so that those which are up to date need not read the store. */
  offer({ key, from, isNew, entries }: Appended): void {
    const streams = this.#byLog.get(key);
    if (!streams) return;
    const offers = entries.map((text, i): Offer => ({
      key,
      number: from + i,
      isFirst: isNew && i === 0,
      entry: decodeEntry(text),
    }));
    void visitPaced(streams, (stream) => {
      for (const offer of offers) stream.offer(offer);
    });
  }

  /** For when messages may have been missed. */
  async catchUp(): Promise<void> {
    const all = new Set([...this.#byLog.values()].flatMap((streams) => [...streams]));
    await visitPaced(all, (stream) => stream.catchUp());
  }
}
