import { escapeIdentifier } from 'pg';
import { randomId } from '#core';
import { batched } from './batch.js';
import { dueIn, transferMs, type Query, type Session } from './session.js';

/** A payload must be under 8,000 bytes, and a character takes up to four. */
const PIECE = /.{1,1990}/gsu;
const DEAF =
  'the connection that listens hears no notifications. Give directUrl, an address of the same database that does ' +
  'not go through a transaction pooler';

interface Receiver {
  onMessage(message: string): void;
  onJobs(queue: string): void;
}

/** The payload that tells workers to look at a queue. */
export function jobsNotice(queue: string): string {
  return `jobs ${queue}`;
}

/**
 * One server's channel, for one session. A payload is a word, a space and text. Messages go as a JSON array, cut
 * into pieces whose word counts down to 0. Postgres delivers the payloads of one transaction together and in order.
 */
export class PostgresBus {
  readonly channel: string;
  /** Sends a message. With none, it only waits for those that were sent before. */
  readonly send: (message: string | undefined) => Promise<void> = batched((messages) =>
    this.#notify(messages),
  );
  readonly #session: Session;
  readonly #receiver: Receiver;
  readonly #probes = new Map<string, () => void>();
  #pieces: string[] = [];
  /** The deadline that the last piece of a long message has earned for what waits behind it. */
  #receivingDueAt = (): number => 0;

  constructor(session: Session, channel: string, receiver: Receiver) {
    this.channel = channel;
    this.#session = session;
    this.#receiver = receiver;
  }

  async listen(): Promise<void> {
    const { listener } = this.#session;
    listener.on('notification', ({ payload = '' }) => this.#session.hasEnded || this.#receive(payload));
    await this.#session.query(listener, `LISTEN ${escapeIdentifier(this.channel)}`);
  }

  /** Rejects unless the listener hears this other connection, as it does only if both lead to one primary. */
  async probe(query: Query): Promise<void> {
    const id = randomId();
    const heard = new Promise<void>((resolve) => this.#probes.set(id, resolve));
    try {
      await query('SELECT pg_notify($1, $2)', [this.channel, `probe ${id}`]);
      await this.#session.watch(heard, DEAF, this.#dueIn(0));
    } finally {
      this.#probes.delete(id);
    }
  }

  /** A connection gets its own notifications, and so all earlier ones, before its query ends. */
  async #notify(messages: (string | undefined)[]): Promise<void[]> {
    const text = JSON.stringify(messages.filter((message) => message !== undefined));
    const payloads = text.match(PIECE)!.map((piece, index, all) => `${all.length - 1 - index} ${piece}`);
    const sql = 'SELECT count(pg_notify($1, payload)) FROM unnest($2::text[]) payload';
    const dueAt = this.#dueIn(transferMs(Buffer.byteLength(text)));
    await this.#session.query(this.#session.listener, sql, [this.channel, payloads], dueAt);
    return [];
  }

  #dueIn(extraMs: number): () => number {
    const ownDueAt = dueIn(extraMs);
    return () => Math.max(ownDueAt(), this.#receivingDueAt());
  }

  #receive(payload: string): void {
    const space = payload.indexOf(' ');
    const [word, text] = [payload.slice(0, space), payload.slice(space + 1)];
    if (word === 'jobs') return this.#receiver.onJobs(text);
    if (word === 'probe') return this.#probes.get(text)?.();
    this.#pieces.push(text);
    if (word !== '0') return void (this.#receivingDueAt = dueIn(0));
    try {
      const messages = JSON.parse(this.#pieces.splice(0).join('')) as string[];
      for (const message of messages) this.#receiver.onMessage(message);
    } catch {
      // A throw here would end the process. Starting over makes up for whatever was lost.
      this.#session.end(new Error('something other than mcp-mount has notified its channel'));
    }
  }
}
