import type { MaybePromise } from '../support/maybe-promise.js';
import type { Ending } from './call.js';
import type { Frame } from './frame.js';
import type { MethodResult } from './method-result.js';
import type { Peer } from './peer.js';
import type { CallOutcome } from './types.js';

/** What serves one JSON-RPC method. */
export interface Method<Client extends Peer = Peer> {
  /** Runs inside the middleware. */
  readonly serve: (frame: Frame<Client>) => MaybePromise<MethodResult>;
  /** Runs before the middleware, to find what that will be told. */
  readonly prepare?: (frame: Frame<Client>) => MaybePromise<void>;
  /** For a method that can ask. Throws unless a new request of this caller would be let in, and runs nothing. */
  readonly authorize?: (frame: Frame<Client>) => MaybePromise<unknown>;
  /** Whether a call that pauses records its answers and steps all the same, since it may run again elsewhere. */
  readonly keepsJournal?: (frame: Frame) => boolean;
  /** How long a prepared frame may take. */
  readonly timeoutMs?: (frame: Frame<Client>) => number | undefined;
  /** Told how a call has ended. `outcome` is given where the ending does not show it. */
  readonly onEnd?: (frame: Frame, ending: Ending, outcome: CallOutcome | undefined) => void;
  /** The parameter that names what the request is about. It is logged, and mirrored in `Mcp-Name`. */
  readonly targetParam?: string;
  /** Whether every result carries cache hints, even one that middleware has made. */
  readonly isCacheable?: boolean;
  /** Whether it passes `maxCalls`, as it starts no work: it connects, listens, or follows up on accepted work. */
  readonly passesOverload?: boolean;
  /** Whether it reads `inputResponses` itself, so that they are no answers to an earlier round. */
  readonly readsAnswers?: boolean;
}
