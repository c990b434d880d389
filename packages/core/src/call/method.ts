import type { MaybePromise } from '../support/maybe-promise.js';
import type { Peer } from './call.js';
import type { MethodResult } from './method-result.js';
import type { Frame } from './frame.js';

/** What serves one JSON-RPC method. */
export interface Method<Client extends Peer = Peer> {
  /** Runs inside the middleware, once for each round. */
  readonly serve: (frame: Frame<Client>) => MaybePromise<MethodResult>;
  /** Runs before the middleware of each round, to find what that will be told. */
  readonly prepare?: (frame: Frame<Client>) => MaybePromise<void>;
  /** How long a prepared round may take. */
  readonly timeoutMs?: (frame: Frame<Client>) => number | undefined;
  /** The parameter that names what the request is about. It is logged, and mirrored in `Mcp-Name`. */
  readonly targetParam?: string;
  /** Whether every result carries cache hints, even one that middleware has made. */
  readonly isCacheable?: boolean;
  /** Whether it passes `maxCalls`, as it starts no work: it connects, listens, or follows up on accepted work. */
  readonly passesOverload?: boolean;
  /** Whether it reads `inputResponses` itself, so that they are no answers to an earlier round. */
  readonly readsAnswers?: boolean;
}
