import { hash } from 'node:crypto';
import { digest, type Replicas } from '#core';
import { HELD_BY_ANYONE, heldBy } from '../holding.js';
import { IDLE_CLIENT_TTL_MS, MAX_CLIENT_NAME_LENGTH } from '../limits.js';
import { keyOf, type UserName } from '../user.js';

/** All that is kept of a client. */
export interface Client {
  readonly id: string;
  readonly name?: string | undefined;
  readonly redirectUris: readonly string[];
  /** Absent for a public client. */
  readonly secretHash?: string | undefined;
}

interface UnusedClient extends Client {
  readonly registeredAt: number;
}

/**
 * Anyone can register, so registrations that no user has approved share a fixed number of places, where a new
 * one takes that of an old one. They are spread over 256 records, so that each is quick to read.
 */
const PLACES_PER_RECORD = 16;
/** Fields: an `UnusedClient` as JSON under each id. */
const unusedKey = (id: string): string => `login:v1:unused-clients:${hash('sha256', id).slice(0, 2)}`;
/** Field: `client`, as JSON. */
const approvedKey = (id: string): string => `login:v1:client:${digest(id)}`;

export function hashSecret(secret: string): string {
  return hash('sha256', secret, 'base64url');
}

/** On one line, short, and without characters that are invisible or that reorder the text around them. */
export function displayName({ name = '' }: Client): string {
  const visible = Array.from(name.replace(/\s+/g, ' ').replace(/\p{C}/gu, '').trim());
  if (visible.length === 0) return 'An unnamed app';
  const isLong = visible.length > MAX_CLIENT_NAME_LENGTH;
  return visible.slice(0, MAX_CLIENT_NAME_LENGTH).join('') + (isLong ? '…' : '');
}

/** The clients that have registered themselves with a server, in its backend. */
export class Clients {
  readonly #replicas: Replicas;

  constructor(replicas: Replicas) {
    this.#replicas = replicas;
  }

  async register(client: Client): Promise<void> {
    const key = unusedKey(client.id);
    const unused: UnusedClient = { ...client, registeredAt: Date.now() };
    await this.#replicas.write(key, client.id, JSON.stringify(unused), IDLE_CLIENT_TTL_MS, HELD_BY_ANYONE);

    const stored = [...(await this.#replicas.read(key)).values()];
    const newestFirst = stored
      .map((json) => JSON.parse(json) as UnusedClient)
      .sort((a, b) => b.registeredAt - a.registeredAt);
    const surplus = newestFirst.filter((each, place) => place >= PLACES_PER_RECORD || hasExpired(each));
    await Promise.all(surplus.map(({ id }) => this.#replicas.remove(key, id)));
  }

  /** A user has approved a client. If it is one of these, it is kept for as long as their grant, and some more. */
  async keep(id: string, user: UserName, grantTtlMs: number): Promise<void> {
    const client = await this.find(id);
    if (!client) return;
    const ttlMs = grantTtlMs + IDLE_CLIENT_TTL_MS;
    await this.#replicas.write(approvedKey(id), 'client', JSON.stringify(client), ttlMs, heldBy(keyOf(user)));
    await this.#replicas.remove(unusedKey(id), id);
  }

  async find(id: string): Promise<Client | undefined> {
    // In this order, a client that `keep` moves meanwhile is in one of the two.
    const unused = await this.#replicas.get(unusedKey(id), id);
    const approved = await this.#replicas.get(approvedKey(id), 'client');
    if (approved) return JSON.parse(approved) as Client;
    const client = unused === undefined ? undefined : (JSON.parse(unused) as UnusedClient);
    return client && !hasExpired(client) ? client : undefined;
  }
}

function hasExpired({ registeredAt }: UnusedClient): boolean {
  return registeredAt + IDLE_CLIENT_TTL_MS <= Date.now();
}
