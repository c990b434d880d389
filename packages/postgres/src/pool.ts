import type { ClientBase, Pool, PoolClient } from 'pg';
import { CONNECT_MS, Line, type Session } from '#core/remote';
import { ignore, isRefusal, PoolExhaustedError } from './failures.js';

/** Every value comes as text, whatever parsers the app has set. */
export type Row = Readonly<Record<string, string | null>>;
/** `ms` replaces the usual deadline. */
export type Query = (text: string, values?: unknown[], ms?: number) => Promise<Row[]>;

const AS_TEXT = { getTypeParser: () => String };

export async function rowsOf(client: ClientBase, text: string, values?: unknown[]): Promise<Row[]> {
  return (await client.query<Row>({ text, values, types: AS_TEXT })).rows;
}

/** A connection from when it is asked for. The pool cannot cancel a wait, so one that comes too late goes back. */
class Loan {
  readonly ready: Promise<PoolClient>;
  readonly #pool: Pool;
  #client: PoolClient | undefined;
  #isOver = false;

  constructor(pool: Pool) {
    this.#pool = pool;
    this.ready = this.#connect();
  }

  /** The reason for a deadline that has passed, if that is the wait for a full pool. */
  readonly tooSlow = (): Error | undefined =>
    !this.#client && this.#pool.waitingCount > 0 ? new PoolExhaustedError() : undefined;

  /** A connection that is not sound is closed, since it may lead to an old primary. */
  end(isSound: boolean): void {
    this.#isOver = true;
    this.#client?.off('error', ignore).release(!isSound);
  }

  async #connect(): Promise<PoolClient> {
    const client = await this.#pool.connect().catch((error: Error) => {
      // So ends the wait for a full pool that has a `connectionTimeoutMillis`. The error has no code.
      throw error.message.startsWith('timeout exceeded') ? new PoolExhaustedError() : error;
    });
    if (!this.#isOver) return (this.#client = client.on('error', ignore));
    client.release();
    throw new Error('the pool gave a connection too late');
  }
}

/** The queries of one session, on a pool that may be the app's. */
export class PooledQueries {
  readonly #pool: Pool;
  readonly #session: Session;
  readonly #line: Line;
  readonly #onFree: () => void;
  #isExhausted = false;

  /** `onFree` is called when a pool that was exhausted has a connection again. */
  constructor(pool: Pool, session: Session, onFree: () => void) {
    this.#pool = pool;
    this.#session = session;
    this.#line = new Line(session);
    this.#onFree = onFree;
  }

  /** While the pool is exhausted this fails at once, so that no work piles up in it. */
  readonly query: Query = async (text, values, ms) => {
    if (this.#isExhausted) throw new PoolExhaustedError();
    const loan = new Loan(this.#pool);
    const answer = loan.ready.then((client) => rowsOf(client, text, values));
    const rows = await this.#line.watch(answer, ms, loan.tooSlow).catch((error: unknown) => {
      loan.end(isRefusal(error));
      if (error instanceof PoolExhaustedError && !this.#isExhausted) void this.#awaitFreeConnection();
      throw error;
    });
    loan.end(true);
    return rows;
  };

  /** For the start: gives `work` one connection for all its queries. A failure closes it. */
  async onOneConnection<T>(work: (query: Query) => Promise<T>): Promise<T> {
    const loan = new Loan(this.#pool);
    let isSound = false;
    try {
      const client = await this.#line.watch(loan.ready, CONNECT_MS, loan.tooSlow);
      const result = await work((text, values, ms) => this.#line.watch(rowsOf(client, text, values), ms));
      isSound = true;
      return result;
    } finally {
      loan.end(isSound);
    }
  }

  async #awaitFreeConnection(): Promise<void> {
    this.#isExhausted = true;
    while (this.#isExhausted && !this.#session.hasEnded) {
      const loan = new Loan(this.#pool);
      try {
        await loan.ready;
        this.#isExhausted = false;
      } catch (error) {
        if (!(error instanceof PoolExhaustedError)) this.#session.end(error);
      }
      loan.end(true);
    }
    if (!this.#session.hasEnded) this.#onFree();
  }
}
