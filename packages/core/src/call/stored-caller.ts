import type { Replicas } from '../backend/replicas.js';
import type { Auth } from '../protocol/auth.js';

export type StoredField = readonly [key: string, field: string];

/** Names the grant under which a caller's token was issued, as with `appLogin`. */
export interface GrantReference {
  readonly id: string;
  /** The `publicUrl` option of the mount that issued it, or its path where that is a function. */
  readonly mount: string;
  /** What the backend has for as long as the grant lasts, so that a process without that mount can tell. */
  readonly fields: readonly StoredField[];
}

/** Who is calling, and on what terms. It is JSON, so work that is done for the caller later can store it. */
export interface StoredCaller {
  readonly auth: Auth | null;
  readonly grant?: GrantReference | undefined;
  /** What a tool needs that is not read-only and names no scopes. */
  readonly defaultScopes?: readonly string[] | undefined;
  /** The `publicUrl` of the mount that they called, for a link to one of its public routes. */
  readonly publicUrl?: string | undefined;
}

/** Gives the caller as they are now, or `undefined` if their grant has ended. */
export type Recheck = (auth: Auth, grantId: string) => Promise<Auth | undefined>;

export function storedCallerOf({ auth, grant, defaultScopes, publicUrl }: StoredCaller): StoredCaller {
  return { auth, grant, defaultScopes, publicUrl };
}

export async function hasFields(replicas: Replicas, fields: readonly StoredField[]): Promise<boolean> {
  const values = await Promise.all(fields.map(([key, field]) => replicas.get(key, field)));
  return !values.includes(undefined);
}

/** Says whether work that was stored for a caller may still be done. */
export class Callers {
  readonly #replicas: Replicas;
  readonly #rechecks = new Map<string, Recheck>();

  constructor(replicas: Replicas) {
    this.#replicas = replicas;
  }

  addMount(mount: string, recheck: Recheck): void {
    this.#rechecks.set(mount, recheck);
  }

  /**
   * Gives the caller with the scopes and claims that they have now, or `undefined` if their grant has ended or
   * the app refuses them. Where nothing can have changed, it gives the same object. It rejects if the backend or
   * the app cannot tell, and the work should then be tried again.
   */
  async recheck<Caller extends StoredCaller>(caller: Caller): Promise<Caller | undefined> {
    const { auth, grant } = caller;
    if (!auth || !grant) return caller;
    const [first, second] = this.#rechecks.values();
    const recheck = second ? this.#rechecks.get(grant.mount) : first;
    if (recheck) {
      const renewed = await recheck(auth, grant.id);
      return renewed && { ...caller, auth: renewed };
    }
    // A worker that has no mount and shares no backend cannot see the grant at all.
    return this.#replicas.isInMemory || (await hasFields(this.#replicas, grant.fields)) ? caller : undefined;
  }
}
