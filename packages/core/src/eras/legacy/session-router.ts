import type { Broadcast, Replicas } from '../../backend/replicas.js';
import type { Call } from '../../call/call.js';
import type { RequestId } from '../../protocol/types.js';
import { reviveNotice, type SentNotice } from '../../subscriptions/announcer.js';
import type { SessionStream } from './session-streams.js';

/** Something for a session, which only the replica that holds its call or its stream can act on. */
export type SessionEvent = { type: 'cancel'; id: RequestId } | { type: 'notice'; notice: SentNotice };

/** What one session has open on this replica. */
interface OpenSession {
  readonly calls: Set<Call>;
  stream: SessionStream | undefined;
}

/** Takes a session's cancellations and notices to its open calls and its stream, on whichever replica those are. */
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
    if (!open) this.#sessions.set(key, (open = { calls: new Set(), stream: undefined }));
    return open;
  }

  #forgetIfIdle(key: string): void {
    const open = this.#sessions.get(key);
    if (open && !open.stream && open.calls.size === 0) this.#sessions.delete(key);
  }
}
