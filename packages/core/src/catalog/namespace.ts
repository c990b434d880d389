import type { AskingOptions, Owner } from '../call/frame.js';
import type { CallReport, Middleware } from '../call/types.js';
import type { CallerGroup } from '../protocol/audience.js';
import type { Notice } from '../protocol/notice.js';
import type { Logger } from '../support/logger.js';
import type { Switches } from './switches.js';

export interface ItemSettings extends AskingOptions {
  readonly onCall: ((call: CallReport) => unknown) | undefined;
  readonly lenientArguments: boolean;
  readonly ignoreArguments: readonly string[];
  readonly timeoutMs: number | undefined;
}

/** What a server's items need of it, wherever they are served. */
export interface CatalogServer {
  readonly name: string;
  readonly settings: ItemSettings;
  readonly middleware: readonly Middleware[];
  /** `starting` is set until `value` is there. */
  readonly lifespan: { readonly value: unknown; readonly starting: Promise<unknown> | undefined };
  readonly switches: Switches;
  readonly log: Logger;
  announce(notice: Notice, group?: CallerGroup): Promise<void>;
}

/** What an included server adds to the ids of its sources. Tasks and bus messages hold these ids. */
export function pathSegment(server: CatalogServer, prefix: string): string {
  return `${prefix || server.name}/`;
}

/** A server as the mounted one reaches it: itself, or a child through one or more `include`s. */
export class Namespace implements Owner {
  readonly server: CatalogServer;
  readonly parent: Namespace | undefined;
  readonly prefix: string;
  readonly path: string;
  /** The included servers that lead here, outermost first. Empty for the mounted server. */
  readonly chain: readonly Namespace[];

  constructor(server: CatalogServer, parent?: Namespace, prefix = '') {
    this.server = server;
    this.parent = parent;
    this.prefix = (parent?.prefix ?? '') + prefix;
    this.path = parent ? parent.path + pathSegment(server, prefix) : '';
    this.chain = parent ? [...parent.chain, this] : [];
  }

  get lifespanContext(): unknown {
    return this.server.lifespan.value;
  }

  /** A client adds its own arguments to every call, so what an outer server ignores is ignored here too. */
  get argumentRules(): Pick<ItemSettings, 'lenientArguments' | 'ignoreArguments'> {
    const { settings } = this.server;
    if (!this.parent) return settings;
    const ignoreArguments = [...this.parent.argumentRules.ignoreArguments, ...settings.ignoreArguments];
    return { lenientArguments: settings.lenientArguments, ignoreArguments };
  }

  /** The default of the nearest server that has one. */
  get timeoutMs(): number | undefined {
    return this.server.settings.timeoutMs ?? this.parent?.timeoutMs;
  }

  get replay(): boolean | undefined {
    return this.server.settings.replay ?? this.parent?.replay;
  }

  get pauseMs(): number | undefined {
    return this.server.settings.pauseMs ?? this.parent?.pauseMs;
  }

  announce(notice: Notice, group?: CallerGroup): Promise<void> {
    return this.server.announce(notice, group);
  }

  /** Takes the served name. The outermost switch wins, since it is on the backend that the replicas share. */
  switchOf(name: string): boolean | undefined {
    return this.parent?.switchOf(name) ?? this.server.switches.isEnabled(name.slice(this.prefix.length));
  }
}
