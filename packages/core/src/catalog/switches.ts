import type { Broadcast, Replicas } from '../backend/replicas.js';
import type { Logger } from '../support/logger.js';

const KEY = 'switches';

/** Stored as JSON under the tool's name. */
interface Switch {
  enabled: boolean;
  /** When it was set. The later of two wins on every replica, in whatever order they arrive. */
  at: number;
}

function wins(a: Switch, b: Switch | undefined): boolean {
  return !b || a.at > b.at || (a.at === b.at && b.enabled && !a.enabled);
}

/** Which tools have been switched on or off. Each replica keeps a copy, so that a call reads no store. */
export class Switches {
  readonly #replicas: Replicas;
  readonly #onChange: () => void;
  readonly #broadcast: Broadcast<[name: string, value: Switch, isRestored: boolean]>;
  readonly #askForSwitches: Broadcast<null>;
  readonly #known = new Map<string, Switch>();

  constructor(replicas: Replicas, log: Logger, onChange: () => void) {
    this.#replicas = replicas;
    this.#onChange = onChange;
    const warn = (err: unknown): void => log.warn({ err }, 'Could not store a tool switch.');
    this.#broadcast = replicas.topic('switch', ([name, received, isRestored]) => {
      // No notice follows a restored switch, so the subscribers here need the one that a reload ends with.
      if (this.#adopt(name, received) && isRestored) void replicas.reload();
      // The loser of a race may have been the last to write.
      this.#restore(name, received).catch(warn);
    });
    this.#askForSwitches = replicas.topic('switches-wanted', () => {
      if (this.#known.size > 0) this.#merge().catch(warn);
    });
    replicas.onRecovered(async () => {
      // A subscriber of another replica may have fetched the old list from this one.
      if (await this.#merge()) replicas.noteDivergence();
    });
    replicas.addCanary(() => {
      const [name] = this.#known.keys();
      return name === undefined ? undefined : [KEY, name];
    });
  }

  isEnabled(name: string): boolean | undefined {
    return this.#known.get(name)?.enabled;
  }

  /** Resolves when the other replicas have it too, so that a client told after that may ask any of them. */
  async set(name: string, enabled: boolean): Promise<void> {
    await this.#merge();
    const at = Math.max(Date.now(), (this.#known.get(name)?.at ?? 0) + 1);
    await this.#share(name, { enabled, at }, false);
  }

  /** At start-up. An empty store may have been flushed under replicas that are still running. */
  async load(): Promise<void> {
    await this.#merge();
    if (this.#known.size === 0) await this.#askForSwitches(null);
  }

  /** Takes what the store knows better, and gives back what it has lost. Says whether it took any. */
  async #merge(): Promise<boolean> {
    const stored = new Map<string, Switch>();
    for (const [name, json] of await this.#replicas.read(KEY)) stored.set(name, JSON.parse(json) as Switch);
    const adopted = [...stored].map(([name, each]) => this.#adopt(name, each));
    for (const name of this.#known.keys()) await this.#restore(name, stored.get(name));
    return adopted.includes(true);
  }

  #adopt(name: string, candidate: Switch): boolean {
    if (!wins(candidate, this.#known.get(name))) return false;
    this.#known.set(name, candidate);
    this.#onChange();
    return true;
  }

  async #restore(name: string, stored: Switch | undefined): Promise<void> {
    const known = this.#known.get(name);
    if (known && wins(known, stored)) await this.#share(name, known, true);
  }

  async #share(name: string, value: Switch, isRestored: boolean): Promise<void> {
    await this.#replicas.write(KEY, name, JSON.stringify(value));
    this.#adopt(name, value);
    await this.#broadcast([name, value, isRestored], { confirm: !isRestored });
  }
}
