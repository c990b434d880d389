import type { HostRequest } from '../protocol/register.js';
import type { Logger } from '../support/logger.js';

/** Where a request for a public route has arrived. */
export interface PublicPlace {
  /** The mount's `publicUrl` for this request, if it has that option. */
  readonly publicUrl: string | undefined;
  /** The decoded `:name` segments, of the mount's path and of the route's. */
  readonly params: Readonly<Record<string, string | undefined>>;
  /** The framework's own request, after the app's hooks. */
  readonly request: HostRequest;
  readonly log: Logger;
}

/**
 * An HTTP route beside the endpoint, of an extension or an auth provider. Its requests are checked for `Host`, but
 * not for `Origin` or a credential, and come only while the server runs.
 */
export interface PublicRoute {
  /**
   * Below the mount's path. A segment may be `:name`. A document under `/.well-known/` takes no POST, and is also
   * served at the root of the host, with the mount's public path after its own.
   */
  readonly path: string;
  /** Whether such a document is also served at the root of the host, with nothing after its own path. */
  readonly wantsBareRoot?: boolean;
  /**
   * Whether its URL is a credential, and so must stay out of logs. It then also gets PUT, PATCH and DELETE, to refuse
   * them, since the app's own 404 would log the URL.
   */
  readonly isSecret?: boolean;
  /**
   * Streams both bodies with backpressure and no limit, and aborts `request.signal` at a hang-up. Such a request
   * counts as a call, for `maxCalls` and in a drain. A response that leaves the request's body unread needs a
   * `content-length`. Otherwise a request has at most 64 kB, and a response is text.
   */
  readonly streams?: boolean;
  /** Takes GET, HEAD, OPTIONS and POST. The response's headers replace the app's, except that it can add one cookie. */
  handle(request: Request, at: PublicPlace): Promise<Response>;
}
