import type { Broadcast, Replicas } from '../../backend/replicas.js';
import type { Call } from '../../context/call.js';
import type { Reply } from '../../input/journal.js';
import type { RequestId } from '../../protocol/types.js';
import { reviveNotice, type SentNotice } from '../../subscriptions/announcer.js';
import type { SessionStream } from './session-stream.js';

/** Something for a session, which only the replica that holds its call or its stream can act on. */
export type SessionEvent =
  | { type: 'answer'; id: string; reply: Reply }
  | { type: 'cancel'; id: RequestId }
  | { type: 'notice'; notice: SentNotice };

/** What one session has open on this replica. */
interface Line {
  readonly calls: Set<Call>;
  /** By the id of the question. */
  readonly waiting: Map<string, (reply: Reply) => void>;
  stream: SessionStream | undefined;
}

/** Connects a session's messages to its open calls and its stream, on whichever replica those are. */
export class SessionRouter {
  readonly #lines = new Map<string, Line>();
  readonly #broadcast: Broadcast<[string, SessionEvent]>;

  constructor(replicas: Replicas) {
    this.#broadcast = replicas.topic('session-event', ([key, event]) => void this.deliverHere(key, event));
  }

  /** The bus is used only when this replica holds nothing that the event is for. */
  async deliver(key: string, event: SessionEvent): Promise<void> {
    if (!this.deliverHere(key, event)) await this.#broadcast([key, event]);
  }

  deliverHere(key: string, event: SessionEvent): boolean {
    const line = this.#lines.get(key);
    if (!line) return false;
    switch (event.type) {
      case 'answer': {
        const resolve = line.waiting.get(event.id);
        resolve?.(event.reply);
        return resolve !== undefined;
      }
      case 'cancel': {
        const calls = [...line.calls].filter((call) => call.request.id === event.id);
        for (const call of calls) call.cancel();
        return calls.length > 0;
      }
      case 'notice':
        line.stream?.deliver(reviveNotice(event.notice));
        return line.stream !== undefined;
    }
  }

  addCall(key: string, call: Call): void {
    const { calls } = this.#line(key);
    calls.add(call);
    call.onEnd(() => {
      calls.delete(call);
      this.#tidy(key);
    });
  }

  /** Gives the function that stops waiting. */
  awaitAnswer(key: string, id: string, onReply: (reply: Reply) => void): () => void {
    const { waiting } = this.#line(key);
    waiting.set(id, onReply);
    return () => {
      waiting.delete(id);
      this.#tidy(key);
    };
  }

  calls(key: string): Call[] {
    return [...(this.#lines.get(key)?.calls ?? [])];
  }

  stream(key: string): SessionStream | undefined {
    return this.#lines.get(key)?.stream;
  }

  setStream(key: string, stream: SessionStream | undefined): void {
    this.#line(key).stream = stream;
    this.#tidy(key);
  }

  /** Stops all that an ended session has open here. */
  hangUp(key: string): void {
    for (const call of this.calls(key)) call.cancel();
    this.stream(key)?.end();
  }

  #line(key: string): Line {
    let line = this.#lines.get(key);
    if (!line) this.#lines.set(key, (line = { calls: new Set(), waiting: new Map(), stream: undefined }));
    return line;
  }

  #tidy(key: string): void {
    const line = this.#lines.get(key);
    if (line && !line.stream && line.calls.size === 0 && line.waiting.size === 0) this.#lines.delete(key);
  }
}
