import type { Broadcast, Replicas } from '../../backend/replicas.js';
import type { Call } from '../../call/call.js';
import type { RequestId } from '../../protocol/types.js';
import { reviveNotice, type SentNotice } from '../../subscriptions/announcer.js';
import type { SessionStream } from './session-stream.js';

/** Something for a session, which only the replica that holds its call or its stream can act on. */
export type SessionEvent = { type: 'cancel'; id: RequestId } | { type: 'notice'; notice: SentNotice };

/** Takes a session's cancellations and notices to its open calls and its stream, on whichever replica those are. */
export class SessionRouter {
  /** What is open on this replica, by the key of its session. */
  readonly streams = new Map<string, SessionStream>();
  readonly #calls = new Map<string, Set<Call>>();
  readonly #broadcast: Broadcast<[string, SessionEvent]>;

  constructor(replicas: Replicas) {
    this.#broadcast = replicas.topic('session-event', ([key, event]) => void this.deliverHere(key, event));
  }

  /** The bus is used only when this replica holds nothing that the event is for. */
  async deliver(key: string, event: SessionEvent): Promise<void> {
    if (!this.deliverHere(key, event)) await this.#broadcast([key, event]);
  }

  deliverHere(key: string, event: SessionEvent): boolean {
    if (event.type === 'notice') {
      const stream = this.streams.get(key);
      stream?.deliver(reviveNotice(event.notice));
      return stream !== undefined;
    }
    const calls = this.calls(key).filter((call) => call.request.id === event.id);
    for (const call of calls) call.cancel();
    return calls.length > 0;
  }

  addCall(key: string, call: Call): void {
    const calls = this.#calls.get(key) ?? new Set();
    this.#calls.set(key, calls.add(call));
    call.onEnd(() => {
      calls.delete(call);
      if (calls.size === 0) this.#calls.delete(key);
    });
  }

  calls(key: string): Call[] {
    return [...(this.#calls.get(key) ?? [])];
  }

  /** Stops all that an ended session has open here. */
  close(key: string): void {
    for (const call of this.calls(key)) call.cancel();
    this.streams.get(key)?.end();
  }
}
