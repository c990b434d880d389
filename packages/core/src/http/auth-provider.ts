import type { Replicas } from '../backend/replicas.js';
import type { Sealer } from '../backend/sealer.js';
import type { GrantReference, Recheck } from '../call/stored-caller.js';
import type { PublicRoute } from '../extensions/public-route.js';
import type { Auth } from '../protocol/auth.js';
import { isObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import type { BearerAuthOptions } from './options.js';
import type { PublicUrl } from './public-url.js';

export const ATTACH: unique symbol = Symbol.for('mcp-mount.attach');

/** Makes a mount its own authorization server. Its members are internal. */
export interface AuthProvider {
  /** Called once for each mount, when that is created. */
  readonly [ATTACH]: (host: AuthHost) => AttachedAuth;
}

/** What a mount lends to its provider. */
export interface AuthHost {
  readonly serverName: string;
  /** Tells the server's mounts apart, and is the same on every replica. */
  readonly mountName: string;
  readonly publicUrl: Pick<PublicUrl, 'require'> | undefined;
  readonly log: Logger;
  readonly replicas: Replicas;
  readonly sealer: Sealer;
  /** Throws if the server is public and has no backend. `feature` begins the message. */
  requireBackend(feature: string): void;
  /** Ends this mount's subscriptions for good, in this process. `claims` is the very object that `verify` gave. */
  terminateStreams(matches: (auth: Auth) => boolean): void;
}

/** A provider, as one mount uses it. */
export interface AttachedAuth extends Omit<BearerAuthOptions, 'authorizationServers'> {
  /** Its endpoints and discovery documents. */
  readonly publicRoutes: readonly PublicRoute[];
  /** Runs once the server has started, and before the mount serves. It runs again after a rejection. */
  start(): Promise<void>;
  /** The grant of a caller whom `verify` let in, unless they have none. */
  readonly grantOf: (auth: Auth) => GrantReference | undefined;
  readonly recheck: Recheck;
  /** Told just before a client from before 2026-07-28 gets a 403 for lack of these scopes. */
  onLegacyStepUp(auth: Auth, scopes: readonly string[]): void;
}

export function isAuthProvider(auth: unknown): auth is AuthProvider {
  return isObject(auth) && ATTACH in auth;
}
