import type { AsyncLocalStorage } from 'node:async_hooks';
import type * as OidcProvider from 'oidc-provider';

export type Library = typeof OidcProvider & {
  /** Where it keeps the current request. */
  readonly storage: AsyncLocalStorage<unknown>;
};

/** Loads the optional peer. Its version is pinned, since we also use parts that it does not promise to keep. */
export async function loadLibrary(): Promise<Library> {
  try {
    const library = await import('oidc-provider');
    // @ts-expect-error This module has no types.
    const storage = (await import('oidc-provider/lib/helpers/als.js')) as { default: Library['storage'] };
    return { ...library, storage: storage.default };
  } catch (cause) {
    throw new Error('appLogin needs the package oidc-provider. Run: npm install oidc-provider@~9.16.1', {
      cause,
    });
  }
}
