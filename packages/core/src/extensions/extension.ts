import type { Replicas } from '../backend/replicas.js';
import type { Sealer } from '../backend/sealer.js';
import type { Catalog } from '../catalog/catalog.js';
import type { Call } from '../call/call.js';
import type { Caller } from '../call/detached.js';
import type { Frame } from '../call/frame.js';
import type { Method } from '../call/method.js';
import type { BackgroundRun, BackgroundWork } from '../methods/background.js';
import type { ClientFacts } from '../call/peer.js';
import type { Callers } from '../call/stored-caller.js';
import type { CallReport } from '../call/types.js';
import type { ToolHooks } from '../methods/tools.js';
import type { RpcRequest } from '../protocol/envelope.js';
import type { Hub } from '../subscriptions/hub.js';
import type { JsonObject } from '../support/json.js';
import type { Logger } from '../support/logger.js';
import type { PublicRoute } from './public-route.js';

/** The parts of a server that an extension works with. */
export interface ExtensionHost {
  readonly serverName: string;
  /** The `pageSize` option. */
  readonly pageSize: number | undefined;
  readonly catalog: Catalog;
  readonly hub: Hub;
  readonly callers: Callers;
  /** The store, the bus and the queues of the server's backend. */
  readonly replicas: Replicas;
  readonly sealer: Sealer;
  readonly log: Logger;
  /** For a use that the hook `needsBackend` could not foresee: throws what the start would have thrown. */
  requireBackend(feature: string): void;
  /** Readies a run of a tool that no client waits for. It works once every extension has been attached. */
  createRun(work: BackgroundWork): BackgroundRun;
  /** Gives the app's code a Context for a stored caller, with no middleware or `onCall`. Cancel its call to end it. */
  createFrame(request: RpcRequest, client: ClientFacts, caller: Caller): Frame;
  /** Tells `onCall` of the end of a call that an extension has taken over. `sourceId` is that of its tool. */
  reportCall(report: CallReport, sourceId: string | undefined): void;
}

/** What a listen stream gets for one member of its filter. */
export interface Watch {
  /** The part of the request that is granted, which the stream acknowledges. */
  readonly accepted: unknown;
  readonly topics: readonly string[];
  /** Runs once the stream listens. */
  onOpen?(): void;
}

export type ListenFilter = (wanted: unknown, call: Call) => Promise<Watch>;

/** What an extension adds to one server. */
export interface ExtensionHooks extends ToolHooks {
  /** Advertised under `capabilities.extensions`: settings by the extension's id. */
  readonly capabilities?: Readonly<Record<string, JsonObject>>;
  /** Advertised in `capabilities` itself, for clients that look for them there. */
  readonly rootCapabilities?: Readonly<Record<string, JsonObject>>;
  readonly methods?: Readonly<Record<string, Method>>;
  /**
   * An extension that has only `capabilities` and `methods`. It is attached once however many name it,
   * and also to each server that includes this one.
   */
  readonly shared?: Extension;
  /** Keeps its capabilities and methods from the revisions that have sessions. */
  readonly isSessionless?: boolean;
  /** By their name in the filter of `subscriptions/listen`. */
  readonly listenFilters?: Readonly<Record<string, ListenFilter>>;
  /** Served by each HTTP mount of the server. */
  readonly publicRoutes?: readonly PublicRoute[];

  /** Names what it would lose at a restart, if anything. A public server without a `backend` then refuses to start. */
  needsBackend?(): string | undefined;
  /** Runs before the lifespan starts. */
  connect?(): Promise<void>;
  /** Handlers may run from now on. It comes again with each mount. */
  start?(): void;
  /** Runs when an app that the server was started in has all its tools, if its host can tell. */
  ready?(): Promise<void>;
  /** Ends its work within this time. It may come more than once, and the first sets the time. */
  drain?(drainMs: number): Promise<void>;
  /** Runs after the lifespan has ended, or after a start that failed. */
  disconnect?(): Promise<void>;
}

export const HOOKS_FOR: unique symbol = Symbol.for('mcp-mount.extension');

/** Something for a server's `extensions`. Opaque: get one from `defineExtension`, `skills` or `toolSearch`. */
export interface Extension {
  readonly [HOOKS_FOR]: unknown;
}

/** `attach` runs once for each server that is given the extension. Hooks that differ in `isSessionless` come as a list. */
export function createExtension(
  attach: (host: ExtensionHost) => ExtensionHooks | ExtensionHooks[],
): Extension {
  return { [HOOKS_FOR]: attach };
}
