import type { Broadcast, Replicas } from '../../backend/replicas.js';
import type { Call } from '../../call/call.js';
import type { Reply } from '../../call/asking/journal.js';
import type { RequestId } from '../../protocol/types.js';
import { reviveNotice, type SentNotice } from '../../subscriptions/announcer.js';
import type { SessionStream } from './session-streams.js';

/** Something for a session, which only the replica that holds its call or its stream can act on. */
export type SessionEvent =
  | { type: 'answer'; id: string; reply: Reply }
  | { type: 'cancel'; id: RequestId }
  | { type: 'notice'; notice: SentNotice };

/** What one session has open on this replica. */
interface OpenSession {
  readonly calls: Set<Call>;
  /** By the id of the question. */
  readonly waiting: Map<string, (reply: Reply) => void>;
  stream: SessionStream | undefined;
}

/** Connects a session's messages to its open calls and its stream, on whichever replica those are. */
export class SessionRouter {
  readonly #sessions = new Map<string, OpenSession>();
  readonly #broadcast: Broadcast<[string, SessionEvent]>;

  constructor(replicas: Replicas) {
    this.#broadcast = replicas.topic('session-event', ([key, event]) => void this.deliverHere(key, event));
  }

  /** The bus is used only when this replica holds nothing that the event is for. */
  async deliver(key: string, event: SessionEvent): Promise<void> {
    if (!this.deliverHere(key, event)) await this.#broadcast([key, event]);
  }

  deliverHere(key: string, event: SessionEvent): boolean {
    const open = this.#sessions.get(key);
    if (!open) return false;
    switch (event.type) {
      case 'answer': {
        const resolve = open.waiting.get(event.id);
        resolve?.(event.reply);
        return resolve !== undefined;
      }
      case 'cancel': {
        const calls = [...open.calls].filter((call) => call.request.id === event.id);
        for (const call of calls) call.cancel();
        return calls.length > 0;
      }
      case 'notice':
        open.stream?.deliver(reviveNotice(event.notice));
        return open.stream !== undefined;
    }
  }

  addCall(key: string, call: Call): void {
    const { calls } = this.#open(key);
    calls.add(call);
    call.onEnd(() => {
      calls.delete(call);
      this.#forgetIfIdle(key);
    });
  }

  /** Gives the function that stops waiting. */
  awaitAnswer(key: string, id: string, onReply: (reply: Reply) => void): () => void {
    const { waiting } = this.#open(key);
    waiting.set(id, onReply);
    return () => {
      waiting.delete(id);
      this.#forgetIfIdle(key);
    };
  }

  calls(key: string): Call[] {
    return [...(this.#sessions.get(key)?.calls ?? [])];
  }

  stream(key: string): SessionStream | undefined {
    return this.#sessions.get(key)?.stream;
  }

  setStream(key: string, stream: SessionStream | undefined): void {
    this.#open(key).stream = stream;
    this.#forgetIfIdle(key);
  }

  /** Stops all that an ended session has open here. */
  close(key: string): void {
    for (const call of this.calls(key)) call.cancel();
    this.stream(key)?.end();
  }

  #open(key: string): OpenSession {
    let open = this.#sessions.get(key);
    if (!open) this.#sessions.set(key, (open = { calls: new Set(), waiting: new Map(), stream: undefined }));
    return open;
  }

  #forgetIfIdle(key: string): void {
    const open = this.#sessions.get(key);
    if (open && !open.stream && open.calls.size === 0 && open.waiting.size === 0) this.#sessions.delete(key);
  }
}
