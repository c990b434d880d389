import { CONNECT, type Backend, type BackendConnection, type BackendUser } from './backend.js';
import { MemoryStore } from './memory-store.js';

const inMemory = new WeakSet<Backend>();

export function isMemoryBackend(backend: Backend): boolean {
  return inMemory.has(backend);
}

/** The backend of one server in one process. Its records outlive a connection. */
export function memoryBackend(): Backend {
  const store = new MemoryStore();
  const users = new Set<BackendUser>();

  async function connect(user: BackendUser): Promise<BackendConnection> {
    users.add(user);
    return {
      read: store.read.bind(store),
      get: store.get.bind(store),
      getForWrite: store.getForWrite.bind(store),
      write: store.write.bind(store),
      claim: store.claim.bind(store),
      add: store.add.bind(store),
      remove: store.remove.bind(store),
      async publish(message) {
        for (const each of users) each.onMessage(message);
        return users.size;
      },
      caughtUp: () => undefined,
      close: async () => void users.delete(user),
    };
  }

  const backend = { [CONNECT]: connect };
  inMemory.add(backend);
  return backend;
}
