import { memoryBackend } from '../backend/memory-backend.js';
import { Replicas } from '../backend/replicas.js';
import { Sealer } from '../backend/sealer.js';
import { SharedSecret } from '../backend/shared-secret.js';
import type { Catalog } from '../catalog/catalog.js';
import { Prompts } from '../catalog/prompts.js';
import { Resources } from '../catalog/resources.js';
import { Tools } from '../catalog/tools.js';
import type { Services } from '../context/context.js';
import type { Context, ResourceBlock } from '../context/types.js';
import { Dispatcher } from '../dispatch/dispatcher.js';
import type { Middleware } from '../dispatch/middleware.js';
import { Eras } from '../eras/eras.js';
import { Extensions, readExtensions } from '../extensions/extensions.js';
import { uriOfTopic, type Notice } from '../protocol/notice.js';
import { Announcer } from '../subscriptions/announcer.js';
import { Hub, type Audience } from '../subscriptions/hub.js';
import { forwardingLogger, stderrLogger, type Logger } from '../support/logger.js';
import { SharedResource } from '../support/shared-resource.js';
import { tasksExtension } from '../tasks/tasks-extension.js';
import { Lifecycle } from './lifecycle.js';
import { startLifespan, type LifespanSteps } from './lifespan.js';
import { readSettings, type BaseOptions } from './options.js';

/** The parts behind an `McpServer`, wired together. */
export class Runtime implements Services {
  readonly catalog: Catalog;
  readonly hub: Hub;
  readonly eras: Eras;
  readonly lifecycle: Lifecycle;
  readonly middleware: Middleware[] = [];
  /** The `logger` option, which goes before any host's. */
  ownLog: Logger | undefined;
  /** For what belongs to no request. */
  readonly log: Logger = forwardingLogger(() => this.ownLog ?? this.hostLog ?? stderrLogger);
  hostLog: Logger | undefined;
  /** Whether sealed tokens die with this process. */
  readonly hasEphemeralSecret: boolean;
  lifespanContext: unknown;

  readonly #sealer: Sealer;
  #sharedSecret: SharedSecret | undefined;
  readonly #announcer: Announcer;

  constructor(options: BaseOptions, lifespan: () => LifespanSteps<unknown>) {
    const settings = readSettings(options);
    const { log } = this;
    this.ownLog = options.logger;
    this.hasEphemeralSecret = !options.secrets && !options.backend;

    // After an outage these reload in this order, so that subscribers are told to refetch last.
    const replicas = new Replicas(options.backend ?? memoryBackend(), options.name, log);
    const sealer = (this.#sealer = new Sealer(options.name));
    if (settings.secrets) sealer.useSecrets(settings.secrets);
    else this.#sharedSecret = new SharedSecret(replicas, sealer, log);
    const catalog = (this.catalog = {
      tools: new Tools(settings, replicas, log),
      resources: new Resources(settings),
      prompts: new Prompts(settings),
    });
    const hub = (this.hub = new Hub((topic) => this.#audience(topic)));
    const dispatcher = new Dispatcher({ settings, catalog, services: this, middleware: this.middleware });
    const extensions = new Extensions([tasksExtension(options), ...readExtensions(options.extensions)], {
      serverName: options.name,
      settings,
      catalog,
      dispatcher,
      services: this,
      hub,
      log,
    });
    this.eras = new Eras({ settings, catalog, dispatcher, extensions, hub, replicas, sealer, log });
    this.#announcer = new Announcer(hub, replicas, log);

    this.lifecycle = new Lifecycle({
      backend: replicas,
      loadSharedState: () => Promise.all([this.#sharedSecret?.load(), catalog.tools.switches.load()]),
      extensions,
      lifespan: new SharedResource(
        async () => {
          const running = await startLifespan(lifespan());
          this.lifespanContext = running.value;
          return running;
        },
        (running) => running.end(),
      ),
    });
  }

  readResource(uri: string, ctx: Context): Promise<ResourceBlock[]> {
    return this.catalog.resources.readFor(uri, ctx);
  }

  announce(notice: Notice): Promise<void> {
    return this.#announcer.announce(notice);
  }

  completeElicitation(elicitationId: string): Promise<void> {
    return this.eras.legacy.visits.complete(elicitationId);
  }

  /** For `mcp-mount dev`, before the start: a secret that outlives this process, if the app has none. */
  keepSecret(secret: string): void {
    if (!this.hasEphemeralSecret) return;
    this.#sharedSecret = undefined;
    this.#sealer.useSecrets([secret]);
  }

  #audience(topic: string): ReturnType<Audience> {
    const { resources } = this.catalog;
    const uri = resources.restrictsAny ? uriOfTopic(topic) : undefined;
    if (uri === undefined) return undefined;
    return (auth) => {
      try {
        return resources.mayWatch(uri, auth);
      } catch (err) {
        this.log.error({ err }, 'A visible function threw, so a subscriber was not told of an update.');
        return false;
      }
    };
  }
}
