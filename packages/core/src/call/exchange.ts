import type { Auth, InsufficientScopeError } from '../protocol/auth.js';
import type { McpError, RefusalKind } from '../protocol/errors.js';
import type { Logger } from '../support/logger.js';
import type { RawHeaders } from './headers.js';
import type { ClientOrigin } from './origin.js';
import type { StoredCaller } from './stored-caller.js';

/** Whatever keeps an exchange open: a running call, or a subscription. */
export interface Holder {
  /** The client has gone, and nothing more can reach it. */
  leave(): void;
  /** The client asked on its connection to stop, and wants no reply. */
  cancel?(): void;
  /** A heartbeat is about to make a silent response a stream. */
  beforeHeartbeat?(): void;
}

/** An open subscription, which outlives the call that asked for it. */
export interface Stream {
  readonly auth: Auth | null;
  /** Ends it in the way that tells the client to come back. */
  end(): void;
  /** Ends it for good, since its caller has lost access. Only some kinds of stream can say so. */
  terminate?(): void;
}

/** A call that was not answered at once, as its mount sees it. */
export interface OpenCall {
  readonly isWaitingForClient: boolean;
  /** Set if an answer can reach it only through this process's own listener, which is closing in a drain. */
  readonly needsListener?: boolean;
  onEnd(listener: () => void): void;
  /** Ends it with an error that gives this reason, and stops its handler. */
  interrupt(reason: string): void;
}

/** A mount's count of what a drain has to wait for or end. */
export interface Workload {
  readonly streams: Set<Stream>;
  /** Each is called once the calls of a drain have ended, to pass on what would end with this process. */
  readonly handOvers?: Set<() => void>;
  /** Whether the host sends only whole replies, so that there are no streams. */
  readonly buffersReplies?: boolean;
  /** The most JSON values in one message, where messages come in. */
  readonly maxValues?: number;
  /** Throws while as many calls are in flight as the mount allows. */
  checkCapacity?(): void;
  /** Throws once the mount takes no new work. Answers and cancellations still pass in a drain. */
  checkOpen(): void;
  add(call: OpenCall): void;
  /** Stops counting an added call towards `maxCalls`, since no request is open for it. A drain still waits for it. */
  setAside?(call: OpenCall): void;
}

/** A two-way channel such as stdio, which stands in for HTTP's headers and its hang-ups. */
export interface Channel {
  /** Gives an exchange for what belongs to no reply. */
  newExchange(): Exchange;
  /** Cancels whatever holds the request of this id. */
  cancel(requestId: unknown): void;
}

/** The mount options of the same names. `maxStreamMs` is `Infinity` if it is not set. */
export interface StreamLimits {
  readonly resumeMs: number;
  readonly maxStreamMs: number;
}

/** What a mount asks of its callers, where they can get a token by OAuth. */
export interface OAuthTerms extends Pick<StoredCaller, 'defaultScopes'> {
  readonly allowsAnonymous: boolean;
  readonly requiredScopes: readonly string[];
}

/** One message from a client and the way back for it. A transport makes one for each. */
export interface Exchange extends StoredCaller {
  readonly headers: RawHeaders | null;
  /** The framework's own request object. */
  readonly request: unknown;
  /** What the transport pays into the budget until the exchange ends. A call that outlives it pays from then on. */
  readonly bytes?: number;
  /** Set where there is no request to tell it, as in a task. Read it with `originOf`. */
  readonly origin?: ClientOrigin | undefined;
  /** Whether the mount tells callers apart. */
  readonly hasAuth?: boolean | undefined;
  /** The same object for every request to a mount. */
  readonly oauth?: OAuthTerms | undefined;
  readonly log: Logger;
  readonly mount: Workload;
  /** Absent over HTTP. */
  readonly channel?: Channel | undefined;
  /** Set where the exchange is a whole HTTP response, which its client can reopen or resume. */
  readonly streamLimits?: StreamLimits | undefined;
  /** The id of a session that this request starts. It is not handed out with an error. */
  newSessionId?: string | undefined;

  /** Says that the reply comes later, and whom to tell if the client leaves or cancels. */
  hold(holder: Holder): void;
  /** Prepares for messages ahead of the reply, or gives the reason why none can travel. */
  openStream(): McpError | undefined;
  /**
   * Sends a message ahead of the reply. While the client is behind, it replaces an unsent one with the
   * same `mergeKey`. Gives false if there is no stream, or the message was dropped.
   */
  send(json: string, mergeKey?: string, eventId?: string): boolean;
  /** With `streamLimits`: sends an event that has only an id, and the time after which to come back with it. */
  prime?(eventId: string, retryMs: number): void;
  /** Backpressure: resolves when the client has caught up or gone. Gives `undefined` if it is not behind. */
  whenWritable?(): Promise<void> | undefined;
  /** Ends the exchange of a request. A last message is never dropped. */
  reply(json: string | undefined, eventId?: string): void;
  /** Ends it with an error. Gives the status that stands for `kind`, if the transport has statuses. */
  fail(json: string, error: McpError, kind: RefusalKind | undefined): number | undefined;
  /** Gives the challenge for a tool's missing scopes, if this client reads that from a result and not from a status. */
  challengeForResult?(error: InsufficientScopeError, auth: Auth | null): string | undefined;
  /** Ends the exchange of a message that gets no reply, such as a notification. */
  acknowledge(): void;
}
