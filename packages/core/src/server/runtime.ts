import { memoryBackend } from '../backend/memory-backend.js';
import { Replicas } from '../backend/replicas.js';
import { Sealer } from '../backend/sealer.js';
import { SharedSecret } from '../backend/shared-secret.js';
import { Catalog, type Placement } from '../catalog/catalog.js';
import type { CatalogServer } from '../catalog/namespace.js';
import { Switches } from '../catalog/switches.js';
import { detachedFrame } from '../call/detached.js';
import type { Services } from '../call/frame.js';
import { Callers } from '../call/stored-caller.js';
import type { Middleware } from '../call/types.js';
import { Dispatcher } from '../call/dispatcher.js';
import { Eras } from '../eras/eras.js';
import { BUILT_IN } from '../extensions/built-in.js';
import { Extensions, readExtensions } from '../extensions/extensions.js';
import { BackgroundRun } from '../methods/background.js';
import { reportCall } from '../methods/on-call.js';
import { catalogMethods } from '../methods/methods.js';
import { letsSubscribe } from '../methods/resources.js';
import type { CallerGroup } from '../protocol/audience.js';
import type { Notice } from '../protocol/notice.js';
import { Announcer } from '../subscriptions/announcer.js';
import { Hub } from '../subscriptions/hub.js';
import { SourceReloads } from '../subscriptions/source-reloads.js';
import { WatchAccess } from '../subscriptions/watch-access.js';
import { forwardingLogger, GuardedLogger, stderrLogger, type Logger } from '../support/logger.js';
import { Lifecycle } from './lifecycle.js';
import { Lifespan, type LifespanSteps } from './lifespan.js';
import { readSettings, type BaseOptions, type Settings } from './options.js';

/** The parts behind an `McpServer`, wired together. */
export class Runtime implements CatalogServer {
  readonly name: string;
  readonly settings: Settings;
  readonly catalog: Catalog<Runtime> = new Catalog(this);
  readonly middleware: Middleware[] = [];
  readonly lifespan: Lifespan;
  readonly switches: Switches;
  readonly reloads: SourceReloads;
  readonly hub: Hub;
  readonly callers: Callers;
  readonly extensions: Extensions;
  readonly eras: Eras;
  readonly lifecycle: Lifecycle;
  /** Set once a mount takes requests for a host that is not loopback. */
  isPublic = false;
  /** The `logger` option, which takes precedence over a host's logger. */
  ownLog: Logger | undefined;
  /** For what belongs to no request. */
  readonly log: Logger = forwardingLogger(() => this.ownLog ?? this.hostLog ?? stderrLogger);
  hostLog: Logger | undefined;
  /** Whether sealed tokens die with this process. */
  readonly hasEphemeralSecret: boolean;

  readonly #hasBackend: boolean;
  readonly #sealer: Sealer;
  #sharedSecret: SharedSecret | undefined;
  readonly #announcer: Announcer;

  constructor(options: BaseOptions, lifespan: () => LifespanSteps<unknown>) {
    const settings = (this.settings = readSettings(options));
    const { catalog, log } = this;
    this.name = options.name;
    this.lifespan = new Lifespan(lifespan);
    this.ownLog = options.logger && new GuardedLogger(options.logger);
    this.hasEphemeralSecret = !options.secrets && !options.backend;
    this.#hasBackend = options.backend !== undefined;

    // After an outage these reload in this order, so that subscribers are told to refetch last.
    const replicas = new Replicas(options.backend ?? memoryBackend(), options.name, log);
    const sealer = (this.#sealer = new Sealer(options.name));
    if (settings.secrets) sealer.useSecrets(settings.secrets);
    else this.#sharedSecret = new SharedSecret(replicas, sealer, log);
    const switches = (this.switches = new Switches(replicas, log, () => catalog.changed()));
    this.callers = new Callers(replicas);
    const watchAccess = new WatchAccess(catalog, () => services, letsSubscribe, log);
    const hub = (this.hub = new Hub(watchAccess.atNotice));
    this.reloads = new SourceReloads(catalog, hub, replicas);

    const builtIn = BUILT_IN.map((each) => each.create(options));
    const extensions = new Extensions([...builtIn, ...readExtensions(options.extensions)], {
      serverName: options.name,
      pageSize: settings.pageSize,
      catalog,
      hub,
      callers: this.callers,
      replicas,
      sealer,
      log,
      requireBackend: (feature) => this.requireBackend(feature),
      createRun: (work) => new BackgroundRun(work, services, dispatcher),
      createFrame: (request, client, caller) => detachedFrame(request, client, caller, services, log),
      reportCall: (report, sourceId) => reportCall(catalog.ownerOf(report.tool, sourceId), report, log, null),
    });
    this.extensions = extensions;
    const served = catalogMethods({ catalog, settings, sealer, hooks: extensions.hooks });
    const services: Services = {
      ...served.services,
      completeElicitation: (id) => this.completeElicitation(id),
    };
    const dispatcher: Dispatcher = new Dispatcher({
      exposeErrors: settings.exposeErrors,
      middleware: this.middleware,
      isRegistered: (kind, name) => catalog.snapshot.registered[kind].has(name),
    });
    this.eras = new Eras({
      settings,
      catalog,
      catalogMethods: served.methods,
      dispatcher,
      services,
      extensions,
      hub,
      watchAccess,
      replicas,
      sealer,
      log,
    });
    this.#announcer = new Announcer(hub, replicas, log);

    this.lifecycle = new Lifecycle({
      backend: replicas,
      checkSetUp: () => this.checkBackend(),
      loadSharedState: () => Promise.all([this.#sharedSecret?.load(), switches.load()]),
      extensions,
      lifespan: this.lifespan,
    });
  }

  /** A deployed server must not hold in memory, unasked, what a deploy would lose. `feature` begins the error. */
  requireBackend(feature: string | undefined): void {
    if (feature === undefined || this.#hasBackend || !this.isPublic) return;
    throw new TypeError(
      `${feature} needs a backend on a server whose publicUrl or allowedHosts is not loopback. Give the server ` +
        'backend: postgresBackend({ url }) or redisBackend({ url }), or memoryBackend() if it is one process ' +
        'that may lose all that it stores at each restart.',
    );
  }

  /** Throws if an extension needs a backend that the server lacks. */
  checkBackend(): void {
    for (const hooks of this.extensions.hooks) this.requireBackend(hooks.needsBackend?.());
  }

  /** Does something on this server, and on each that includes it. */
  async everywhere(work: (server: Runtime, at: Placement<Runtime>) => Promise<void>): Promise<void> {
    await Promise.all([...this.catalog.placements()].map((at) => work(at.catalog.server, at)));
  }

  announce(notice: Notice, group?: CallerGroup): Promise<void> {
    return this.everywhere((server) => server.#announcer.announce(notice, group));
  }

  completeElicitation(elicitationId: string): Promise<void> {
    return this.everywhere(({ eras }) => eras.legacy.completeVisit(elicitationId));
  }

  /** For `mcp-mount dev`, before the start: a secret that outlives this process, if the app has none. */
  keepSecret(secret: string): void {
    if (!this.hasEphemeralSecret) return;
    this.#sharedSecret = undefined;
    this.#sealer.useSecrets([secret]);
  }
}
