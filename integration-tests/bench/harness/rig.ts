import type { EventsCommands, EventsSetup } from '../servers/events.js';
import type { ServerCommands } from '../servers/main.js';
import type { ReplicasCommands } from '../servers/replicas.js';
import type { RoutesCommands } from '../servers/routes.js';
import type { Library, Setup } from '../servers/types.js';
import { Child, OUTPUT_DIRECTORY } from './child.js';
import { startDatabase, type DatabaseName } from './databases.js';
import type { ListenerCommands } from './listeners.js';
import type { ReceiverCommands } from './receiver.js';

export type Server = Child<ServerCommands>;
export type Listeners = Child<ListenerCommands>;

export interface Settings {
  /** How many slices each server gets. */
  readonly rounds: number;
  /** Over how many processes the slices of the floor, and those of ours, are spread. */
  readonly processes: number;
  readonly withPeers: boolean;
  readonly profile: 'cpu' | 'heap' | undefined;
}

/** Starts the processes of one case, and stops them all when it is over. */
export class Rig {
  readonly settings: Settings;
  /** The files that profiled servers write when they stop. */
  readonly profiles = new Set<string>();
  readonly #caseName: string;
  readonly #children: { stop(): Promise<void> }[] = [];

  constructor(caseName: string, settings: Settings) {
    this.#caseName = caseName;
    this.settings = settings;
  }

  /** The floor, ours, and these peers unless the run leaves peers out. */
  libraries(peers: readonly Library[] = []): Library[] {
    return ['floor', 'ours', ...(this.settings.withPeers ? peers : [])];
  }

  /** `column` is where its figures go, which is not its library if one of ours stands in for the floor. */
  async startServer(setup: Setup, column = setup.library): Promise<{ server: Server; port: number }> {
    const server: Server = new Child('server', setup, ['--expose-gc', ...this.#profileFlags(column)]);
    this.#children.push(server);
    await server.ready;
    return { server, port: await server.ask('port') };
  }

  async startListeners(port: number): Promise<Listeners> {
    const listeners: Listeners = new Child('listeners', port);
    this.#children.push(listeners);
    await listeners.ready;
    return listeners;
  }

  async startRoutes(): Promise<Child<RoutesCommands>> {
    const child = new Child<RoutesCommands>('routes', null);
    this.#children.push(child);
    await child.ready;
    return child;
  }

  async startReplicas(name: DatabaseName): Promise<{ replicas: Child<ReplicasCommands>; url: string }> {
    const database = await startDatabase(name);
    const replicas = new Child<ReplicasCommands>(
      'replicas',
      database.url,
      name === 'Postgres' ? this.#profileFlags('ours') : [],
    );
    this.#children.push(replicas, database);
    await replicas.ready;
    return { replicas, url: database.url };
  }

  /** A server with events, in memory or on Redis, and the receiver of its webhooks. */
  async startEvents(
    on?: 'Redis',
  ): Promise<{ server: Child<EventsCommands>; receiver: Child<ReceiverCommands> }> {
    const receiver = new Child<ReceiverCommands>('receiver', null);
    this.#children.push(receiver);
    await receiver.ready;
    const database = on && (await startDatabase(on));
    const setup: EventsSetup = { receiver: await receiver.ask('origin'), redisUrl: database?.url };
    const server = new Child<EventsCommands>('events', setup, this.#profileFlags('ours'));
    this.#children.push(server, ...(database ? [database] : []));
    await server.ready;
    return { server, receiver };
  }

  /** Servers stop before their listeners, so that a heap profile still holds the streams. */
  async stop(): Promise<void> {
    for (const child of this.#children) await child.stop();
  }

  #profileFlags(column: Library): string[] {
    const { profile } = this.settings;
    if (!profile) return [];
    const name = `${this.#caseName}-${column}.${profile}profile`;
    this.profiles.add(`${OUTPUT_DIRECTORY}/${name}`);
    const flag = `--${profile}-prof`;
    const interval = profile === 'cpu' ? 250 : 4096;
    return [flag, `${flag}-dir=${OUTPUT_DIRECTORY}`, `${flag}-name=${name}`, `${flag}-interval=${interval}`];
  }
}
