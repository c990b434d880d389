import {
  digest,
  hasFields,
  randomId,
  type Auth,
  type Broadcast,
  type Logger,
  type Replicas,
  type StoredField,
} from '#core';
import { displayName, type Client } from './clients/clients.js';
import { CODE_TTL_MS, MARGIN_MS, MAX_GRANTS_PER_USER } from './limits.js';
import { codeKey, grantKey, indexKey } from './keys.js';
import { Revocations } from './revocations.js';
import type { Sealed } from './sealed.js';
import { quotaOf, type User } from './user.js';

/** What a user allowed a client. It never changes. Times are in milliseconds since 1970. */
export interface Terms {
  readonly subject: string;
  readonly tenant?: string | undefined;
  readonly resource: string;
  readonly clientId: string;
  readonly clientName: string;
  readonly scopes: readonly string[];
  /** All that the user could have granted. Absent if `identify` set no limit. */
  readonly grantable?: readonly string[] | undefined;
  readonly createdAt: number;
  readonly expiresAt: number;
  /** What the client has to show with its code: the S256 challenge's verifier, and this URI. An assertion's grant has neither. */
  readonly codeChallenge?: string | undefined;
  readonly redirectUri?: string | undefined;
}

/** The part of a grant's terms that comes from its request. */
type Requested = Pick<Terms, 'resource' | 'scopes' | 'grantable' | 'codeChallenge' | 'redirectUri'>;

/** The newest refresh token that was used, and when it first was. The code counts as generation -1. */
interface LastUse {
  readonly generation: number;
  readonly at: number;
}

export interface Grant extends Terms, User {
  readonly id: string;
  /** Absent until the client has exchanged its code. */
  readonly lastUse?: LastUse | undefined;
}

export type GrantName = Pick<Grant, 'id' | 'subject' | 'tenant'>;

interface StoredGrant extends Omit<Grant, 'claims'> {
  readonly sealedClaims: string | undefined;
}

/** Some of a subject's grants. */
export interface GrantFilter {
  readonly subject: string;
  /** `null` stands for no tenant. Left out, it matches any, and so does `clientId`. */
  readonly tenant?: string | null | undefined;
  readonly clientId?: string | undefined;
}

export function matches(filter: GrantFilter, held: Pick<Auth, 'subject' | 'tenant' | 'clientId'>): boolean {
  return (
    filter.subject === held.subject &&
    (filter.tenant === undefined || filter.tenant === (held.tenant ?? null)) &&
    (filter.clientId === undefined || filter.clientId === held.clientId)
  );
}

/** The fields that exist while a grant does. One that its index lacks is over, since `revoke` could not find it. */
export function fieldsOf({ id, subject }: GrantName): StoredField[] {
  return [
    [grantKey(id), 'terms'],
    [indexKey(subject), id],
  ];
}

interface IndexEntry {
  readonly tenant?: string | undefined;
  readonly expiresAt: number;
}

const UNCLAIMED_MS = CODE_TTL_MS + MARGIN_MS;

/** The grants of one server, in its backend. Codes and tokens only name a grant, so none is stored. */
export class Grants {
  readonly revocations: Revocations;
  readonly #replicas: Replicas;
  readonly #sealed: Sealed;
  readonly #announceEndAll: Broadcast<GrantFilter>;
  readonly #endAllListeners: ((filter: GrantFilter) => void)[] = [];

  constructor(replicas: Replicas, sealed: Sealed, log: Logger) {
    this.revocations = new Revocations(replicas, log);
    this.#replicas = replicas;
    this.#sealed = sealed;
    this.#announceEndAll = replicas.topic('login:ended-all', (filter: GrantFilter) => this.#endedAll(filter));
  }

  /** Tells of `endAll` on any replica. Its filter also covers the grants that a lost index no longer names. */
  onEndAll(listener: (filter: GrantFilter) => void): void {
    this.#endAllListeners.push(listener);
  }

  /** The grant lasts only a few minutes unless its code is exchanged. */
  async create(
    { subject, tenant, claims }: User,
    client: Client,
    requested: Requested,
    ttlMs: number,
  ): Promise<Grant> {
    const createdAt = Date.now();
    const expiresAt = createdAt + ttlMs;
    const parties = { subject, tenant, clientId: client.id, clientName: displayName(client) };
    const terms: Terms = { ...parties, ...requested, createdAt, expiresAt };
    const id = randomId();
    // The record comes first, since another request drops an index entry that has none.
    await this.#write({ id, subject, tenant }, 'claims', this.#sealed.seal('claims', claims), UNCLAIMED_MS);
    await this.#write({ id, subject, tenant }, 'terms', JSON.stringify(terms), UNCLAIMED_MS);

    const index = await this.#index(subject);
    const lastExpiry = index.reduce((last, [, entry]) => Math.max(last, entry.expiresAt), expiresAt);
    const entry: IndexEntry = { tenant, expiresAt };
    await this.#replicas.write(
      indexKey(subject),
      id,
      JSON.stringify(entry),
      ttlUntil(lastExpiry),
      quotaOf(terms),
    );
    await this.#trim(terms);
    return { ...terms, id, claims };
  }

  /** Gives `undefined` for a grant that has ended, or whose claims were sealed with a secret that is gone. */
  async find(id: string): Promise<Grant | undefined> {
    const stored = await this.#read(id);
    const isListed = stored && (await this.#replicas.get(indexKey(stored.subject), id)) !== undefined;
    return isListed ? this.#open(stored) : undefined;
  }

  exists(grant: GrantName): Promise<boolean> {
    return hasFields(this.#replicas, fieldsOf(grant));
  }

  async hasAnyUnderTenant(subject: string): Promise<boolean> {
    return (await this.#select({ subject })).some(({ tenant }) => tenant !== undefined);
  }

  /** The subject's grants that a client holds tokens of, oldest first. */
  async inUse(filter: GrantFilter): Promise<Grant[]> {
    const grants = (await this.#select(filter)).flatMap((stored) => this.#open(stored) ?? []);
    return grants.filter(({ lastUse }) => lastUse).sort((a, b) => a.createdAt - b.createdAt);
  }

  /**
   * Of all who bring a code of this grant, to any replica, this is true for one. A code that comes a second time
   * may have been stolen, so that ends the grant. The other code of a double click does not.
   */
  async claimCode(grant: Grant, code: string): Promise<boolean> {
    const mine = `${digest(code)}:${randomId()}`;
    const winner = await this.#replicas.claim(
      codeKey(grant.id),
      'claimed',
      mine,
      UNCLAIMED_MS,
      quotaOf(grant),
    );
    // The grant's own record also tells, in case the backend has lost the claim.
    const isFirst = winner === mine && !grant.lastUse;
    if (isFirst) await this.recordUse(grant, -1);
    else if (winner.startsWith(digest(code))) await this.end([grant]);
    return isFirst;
  }

  /**
   * Seals the claims anew, so that a grant in use moves to the newest secret. It never writes `terms`, so it
   * cannot bring back a grant that has just ended.
   */
  async recordUse(grant: Grant, generation: number): Promise<void> {
    const ttlMs = ttlUntil(grant.expiresAt);
    await this.#write(grant, 'claims', this.#sealed.seal('claims', grant.claims), ttlMs);
    if (generation === grant.lastUse?.generation) return;
    const use: LastUse = { generation, at: Date.now() };
    await this.#write(grant, 'used', JSON.stringify(use), ttlMs);
  }

  /** After a failure, calling it again finishes the job. */
  async endAll(filter: GrantFilter): Promise<void> {
    await this.end(await this.#select(filter));
    this.#endedAll(filter);
    await this.#announceEndAll(filter, { confirm: true });
  }

  async end(grants: readonly GrantName[]): Promise<void> {
    await this.revocations.add(grants.map(({ id }) => id));
    await Promise.all(grants.map(({ subject, id }) => this.#replicas.remove(indexKey(subject), id)));
  }

  /** Deletes a grant for which no code or token was made. */
  async discard({ id, subject }: GrantName): Promise<void> {
    await Promise.all([this.#replicas.remove(grantKey(id)), this.#replicas.remove(indexKey(subject), id)]);
  }

  #endedAll(filter: GrantFilter): void {
    for (const listener of this.#endAllListeners) listener(filter);
  }

  #write(grant: GrantName, field: string, value: string, ttlMs: number): Promise<void> {
    return this.#replicas.write(grantKey(grant.id), field, value, ttlMs, quotaOf(grant));
  }

  async #read(id: string): Promise<StoredGrant | undefined> {
    const fields = await this.#replicas.read(grantKey(id));
    const [terms, used] = [fields.get('terms'), fields.get('used')];
    if (terms === undefined) return undefined;
    const lastUse = used === undefined ? undefined : (JSON.parse(used) as LastUse);
    const stored = { ...(JSON.parse(terms) as Terms), id, lastUse, sealedClaims: fields.get('claims') };
    return stored.expiresAt > Date.now() ? stored : undefined;
  }

  #open({ sealedClaims, ...grant }: StoredGrant): Grant | undefined {
    const claims = this.#sealed.open('claims', sealedClaims);
    return claims && !this.revocations.has(grant.id) ? { ...grant, claims } : undefined;
  }

  async #index(subject: string): Promise<[id: string, entry: IndexEntry][]> {
    const fields = await this.#replicas.read(indexKey(subject));
    return [...fields].map(([id, json]) => [id, JSON.parse(json) as IndexEntry]);
  }

  /** Also drops from the index what it finds to be gone. */
  async #select(filter: GrantFilter): Promise<StoredGrant[]> {
    const { subject, tenant } = filter;
    const reads = (await this.#index(subject)).map(async ([id, entry]) => {
      const isOfAnotherTenant = tenant !== undefined && tenant !== (entry.tenant ?? null);
      if (isOfAnotherTenant && entry.expiresAt > Date.now()) return [];
      const stored = await this.#read(id);
      if (!stored) await this.#replicas.remove(indexKey(subject), id);
      return stored && matches(filter, stored) ? [stored] : [];
    });
    return (await Promise.all(reads)).flat();
  }

  /** Past the limit, ends those of the user's grants that were left unused longest. */
  async #trim({ subject, tenant }: Terms): Promise<void> {
    const usedAt = ({ lastUse, createdAt }: StoredGrant): number => lastUse?.at ?? createdAt;
    const own = await this.#select({ subject, tenant: tenant ?? null });
    await this.end(own.sort((a, b) => usedAt(b) - usedAt(a)).slice(MAX_GRANTS_PER_USER));
  }
}

function ttlUntil(time: number): number {
  return Math.max(time - Date.now(), 1);
}
