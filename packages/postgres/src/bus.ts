import { escapeIdentifier, type Client } from 'pg';
import { randomId } from '#core';
import { batched, CONNECT_MS, deadlineMs, Line, reasonOf, type Session } from '#core/remote';
import { ignore } from './failures.js';
import type { Query } from './pool.js';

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
  channel = '';
  /** Sends a message. With none, it only waits for those that were sent before. */
  readonly send: (message: string | undefined) => Promise<void> = batched((messages) =>
    this.#notify(messages),
  );
  readonly #listener: Client;
  readonly #session: Session;
  readonly #line: Line;
  readonly #receiver: Receiver;
  readonly #probes = new Map<string, () => void>();
  readonly #pieces: string[] = [];

  constructor(listener: Client, session: Session, receiver: Receiver) {
    this.#listener = listener;
    this.#session = session;
    this.#line = new Line(session);
    this.#receiver = receiver;
    listener.on('error', (error) => session.end(error));
    listener.on('notification', ({ payload = '' }) => session.hasEnded || this.#receive(payload));
    session.onEnd(() => void listener.end().catch(ignore));
  }

  /** A failure names the listener's address if that is not the pool's. */
  async connect(hasOwnAddress: boolean): Promise<void> {
    const { host, port } = this.#listener;
    await this.#line.watch(this.#listener.connect(), CONNECT_MS).catch((error: unknown) => {
      throw hasOwnAddress
        ? new Error(`the connection that listens, to ${host}:${port}, failed: ${reasonOf(error)}`)
        : error;
    });
  }

  async listen(channel: string): Promise<void> {
    this.channel = channel;
    await this.#line.watch(this.#listener.query(`LISTEN ${escapeIdentifier(channel)}`));
  }

  /** Rejects unless the listener hears this other connection, as it does only if both lead to one primary. */
  async probe(query: Query): Promise<void> {
    const id = randomId();
    const heard = new Promise<void>((resolve) => this.#probes.set(id, resolve));
    try {
      await query('SELECT pg_notify($1, $2)', [this.channel, `probe ${id}`]);
      await this.#line.watch(heard, deadlineMs(), () => new Error(DEAF));
    } finally {
      this.#probes.delete(id);
    }
  }

  /** A connection gets its own notifications, and so all earlier ones, before its query ends. */
  async #notify(messages: (string | undefined)[]): Promise<void[]> {
    const text = JSON.stringify(messages.filter((message) => message !== undefined));
    const payloads = text.match(PIECE)!.map((piece, index, all) => `${all.length - 1 - index} ${piece}`);
    const sql = 'SELECT count(pg_notify($1, payload)) FROM unnest($2::text[]) payload';
    await this.#line.watch(
      this.#listener.query(sql, [this.channel, payloads]),
      deadlineMs(Buffer.byteLength(text)),
    );
    return [];
  }

  #receive(payload: string): void {
    const space = payload.indexOf(' ');
    const [word, text] = [payload.slice(0, space), payload.slice(space + 1)];
    if (word === 'jobs') return this.#receiver.onJobs(text);
    if (word === 'probe') return this.#probes.get(text)?.();
    this.#pieces.push(text);
    if (word !== '0') return;
    try {
      const messages = JSON.parse(this.#pieces.splice(0).join('')) as string[];
      for (const message of messages) this.#receiver.onMessage(message);
    } catch {
      // A throw here would end the process. Starting over makes up for whatever was lost.
      this.#session.end(new Error('something other than mcp-mount has notified its channel'));
    }
  }
}
