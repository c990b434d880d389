import { hash } from 'node:crypto';
import {
  frameOf,
  holderKey,
  McpError,
  originOf,
  pathOf,
  randomId,
  storedCallerOf,
  ToolError,
  UsageError,
  type ClientFacts,
  type ClientOrigin,
  type Context,
  type Entry,
  type ExtensionHost,
  type RawHeaders,
  type RequestId,
  type StoredCaller,
  type Tool,
} from '#core';

/** Below the mount's path. A link's id follows it. */
export const LINK_PATH = '/files';

/**
 * The stored format. A link is the record `files:v1:` + the SHA-256 of its id, so that whoever reads the backend
 * cannot use it. Its field `link` is a `Link` as sealed JSON, and `state` is `open` or `used`.
 */
const KEY_PREFIX = 'files:v1:';
const PURPOSE = 'files:v1:link';

const UNKNOWN_HERE =
  'A link to a file has expired, or was made by another process. If you run several replicas, or links must ' +
  'outlive a restart, give the server a backend: postgresBackend({ url }) or redisBackend({ url }).';

/** What a link leads to. The route of a `download` or an `upload` is that of the link's tool. */
export type Target =
  | { readonly kind: 'resource'; readonly uri: string; readonly name: string }
  | { readonly kind: 'download' | 'upload'; readonly arguments: unknown };

export interface Link {
  readonly target: Target;
  /** The tool that made it, if it was a tool. */
  readonly tool?: { readonly name: string; readonly sourceId?: string | undefined } | undefined;
  readonly requestId: RequestId;
  readonly client: ClientFacts;
  /** The headers keep their credentials, since a route tool's `headers` option may pass those on. */
  readonly caller: StoredCaller & { readonly headers: RawHeaders | null; readonly origin: ClientOrigin };
}

export interface Settings {
  readonly ttlMs: number;
  readonly maxUploadBytes: number;
}

/** By the mounted server, as a frame knows it. */
const byServer = new WeakMap<object, Links>();

function keyOf(id: string): string {
  return KEY_PREFIX + hash('sha256', id, 'base64url');
}

/** The links of one server. */
export class Links {
  readonly host: ExtensionHost;
  readonly settings: Settings;
  #hasWarned = false;

  constructor(host: ExtensionHost, settings: Settings) {
    this.host = host;
    this.settings = settings;
    byServer.set(host.catalog.namespace, this);
  }

  static of(ctx: Context): Links {
    const links = byServer.get(frameOf(ctx).services.owner);
    if (links) return links;
    throw new UsageError(
      "A link to a file needs files() from 'mcp-mount/files'. Add it to the extensions of the server that is mounted.",
    );
  }

  /** Stores a link for the caller, and gives its URL. */
  async create(ctx: Context, target: Target): Promise<string> {
    const frame = frameOf(ctx);
    const { request, peer, exchange, caller } = frame.call.markPrivate();
    const { publicUrl } = caller;
    if (publicUrl === undefined) {
      throw new UsageError(
        "A link to a file needs the mount's publicUrl, as in { publicUrl: 'https://shop.example/mcp' }. " +
          'It works only over HTTP.',
      );
    }
    const tool = frame.tool as Entry<Tool> | undefined;
    const link: Link = {
      target,
      tool: tool && { name: tool.name, sourceId: tool.sourceId },
      requestId: request.id,
      client: {
        protocolVersion: peer.protocolVersion,
        clientInfo: peer.clientInfo,
        capabilities: peer.capabilities,
      },
      caller: { ...storedCallerOf(caller), headers: exchange.headers, origin: originOf(exchange) },
    };
    const id = randomId();
    await this.#store(id, link);
    return `${pathOf(publicUrl)}${LINK_PATH}/${id}`;
  }

  /** Gives `undefined` for a link that has expired, or never existed. */
  async find(id: string): Promise<Link | 'used' | undefined> {
    const fields = await this.host.replicas.read(keyOf(id));
    if (fields.get('state') === 'used') return 'used';
    const json = this.host.sealer.open(PURPOSE, fields.get('link') ?? '');
    if (json !== undefined) return JSON.parse(json) as Link;
    if (this.host.replicas.isInMemory && !this.#hasWarned) {
      this.#hasWarned = true;
      this.host.log.warn({}, UNKNOWN_HERE);
    }
    return undefined;
  }

  /** Gives true to only one request, on whichever replica. */
  spend(id: string): Promise<boolean> {
    return this.host.replicas.update(keyOf(id), {
      when: { state: 'open' },
      set: { state: 'used', link: null },
    });
  }

  /** A store's own errors would leave as a 503, which tells a proxy that no handler has run. */
  async #store(id: string, link: Link): Promise<void> {
    const { replicas, sealer } = this.host;
    const set = { state: 'open', link: sealer.seal(PURPOSE, JSON.stringify(link)) };
    const owner = holderKey(link.caller.auth);
    try {
      await replicas.update(keyOf(id), { set, ttlMs: this.settings.ttlMs, owner, keep: true });
    } catch (cause) {
      throw cause instanceof McpError
        ? new ToolError(cause.message)
        : new Error('The backend could not store a link.', { cause });
    }
  }
}
