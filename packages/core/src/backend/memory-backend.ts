import { budget, type Budget } from '../protocol/budget.js';
import { CONNECT, type Backend, type BackendConnection, type BackendUser } from './backend.js';
import { MemoryQueue } from './memory-queue.js';
import { MemoryStore } from './memory-store.js';

/** What the connections with one server name share. It outlives them. */
interface Shared {
  readonly store: MemoryStore;
  readonly queues: Map<string, MemoryQueue>;
  readonly users: Set<BackendUser>;
}

export class MemoryBackend implements Backend {
  readonly #budget: Budget;
  readonly #byName = new Map<string, Shared>();

  constructor(paidFrom: Budget) {
    this.#budget = paidFrom;
  }

  async [CONNECT](user: BackendUser): Promise<BackendConnection> {
    const { store, queues, users } = this.#sharedBy(user.serverName);
    users.add(user);
    return {
      read: (key) => store.read(key),
      get: (key, field) => store.get(key, field),
      update: (key, update) => store.update(key, update),
      increment: (key, ttlMs) => store.increment(key, ttlMs),
      async publish(message) {
        // A receiver may publish in turn, and that must not overtake this message on its way to the others.
        await Promise.resolve();
        for (const each of users) each.onMessage(message);
      },
      caughtUp: () => undefined,
      isAlone: () => users.size <= 1,
      async openQueue(name) {
        if (!queues.has(name)) queues.set(name, new MemoryQueue());
        return queues.get(name)!;
      },
      close: async () => void users.delete(user),
    };
  }

  #sharedBy(serverName: string): Shared {
    if (!this.#byName.has(serverName)) {
      this.#byName.set(serverName, {
        store: new MemoryStore(this.#budget),
        queues: new Map(),
        users: new Set(),
      });
    }
    return this.#byName.get(serverName)!;
  }
}

/** Keeps everything in this one process. Sign-ins, tasks and subscriptions end with it, and no replica shares them. */
export function memoryBackend(): Backend {
  return new MemoryBackend(budget);
}
