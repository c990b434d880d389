import { Replicas, Sealer, SharedSecret, type Backend, type ExtensionHost } from '#core';

/** Where a server keeps its tasks. */
export interface TaskStorage {
  readonly replicas: Replicas;
  readonly sealer: Sealer;
  connect?(): Promise<void>;
  disconnect?(): Promise<void>;
}

/** For a backend that holds only tasks. Its workers may share no other, so it holds their secret too if need be. */
export function storageOn(backend: Backend, host: ExtensionHost, hasSecrets: boolean): TaskStorage {
  const replicas = new Replicas(backend, host.serverName, host.log);
  const sealer = hasSecrets ? host.sealer : new Sealer(host.serverName);
  const secret = hasSecrets ? undefined : new SharedSecret(replicas, sealer, host.log);
  let isConnected = false;
  return {
    replicas,
    sealer,
    async connect() {
      await replicas.connect();
      isConnected = true;
      await secret?.load();
    },
    async disconnect() {
      if (!isConnected) return;
      isConnected = false;
      await replicas.disconnect();
    },
  };
}
