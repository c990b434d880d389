import type { LRUCache } from 'lru-cache';

export type { LRUCache };

/** Loads the library on first use, so that a server which caches nothing starts without it. */
export function createCache<Value extends object>(
  options: LRUCache.Options<string, Value, unknown>,
): LRUCache<string, Value> {
  const library = require('lru-cache') as typeof import('lru-cache');
  return new library.LRUCache(options);
}
