import type { Redis } from 'ioredis';
import { isCluster, type Client } from './target.js';

/** Notes when bytes arrive on a client's sockets. Call it before the client connects. Gives the latest time. */
export function watchArrivals(client: Client): () => number {
  const heardAt = new WeakMap<Redis, number>();
  const watch = (node: Redis): unknown =>
    node.on('connect', () => node.stream.on('data', () => heardAt.set(node, performance.now())));

  if (!isCluster(client)) {
    watch(client);
    return () => heardAt.get(client) ?? 0;
  }
  client.on('+node', watch);
  // A node that hangs must not be excused by the others, so the quietest of those that owe an answer counts.
  return () => {
    const owing = client.nodes().filter((node) => node.commandQueue.length > 0);
    return owing.length === 0 ? 0 : Math.min(...owing.map((node) => heardAt.get(node) ?? 0));
  };
}
