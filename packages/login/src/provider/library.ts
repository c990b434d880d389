import type { AsyncLocalStorage } from 'node:async_hooks';
import type * as OidcProvider from 'oidc-provider';

export type Library = typeof OidcProvider & {
  /** Where it keeps the current request. */
  readonly storage: AsyncLocalStorage<unknown>;
};

/**
 * We use parts that it does not promise to keep, so the minor version is pinned. That is checked here and not
 * by the peer's range, which would stop the install for an app that has another version and no `appLogin`.
 */
const MINOR = '9.16';

/** Loads the optional peer. */
export async function loadLibrary(): Promise<Library> {
  try {
    const { version } = require('oidc-provider/package.json') as { version: string };
    if (!version.startsWith(`${MINOR}.`)) throw new Error(`Version ${version} is installed.`);
    const library = await import('oidc-provider');
    // @ts-expect-error This module has no types.
    const storage = (await import('oidc-provider/lib/helpers/als.js')) as { default: Library['storage'] };
    return { ...library, storage: storage.default };
  } catch (cause) {
    const install = `npm install oidc-provider@~${MINOR}.1`;
    throw new Error(`appLogin needs version ${MINOR} of oidc-provider. Run: ${install}`, { cause });
  }
}
