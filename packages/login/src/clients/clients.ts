import { hash } from 'node:crypto';
import { digest, type Replicas } from '#core';
import { IDLE_CLIENT_TTL_MS, MAX_CLIENT_NAME_LENGTH } from '../limits.js';
import type { Login } from '../state.js';
import { quotaOf, type UserName } from '../user.js';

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

/** Whether the id is the address of the client's metadata document. Ids that we make never look so. */
export function hasDocument({ settings }: Login, id: string): boolean {
  return /^https:\/\//i.test(id) && !settings.clients.has(id);
}

/** Finds a client that the app has registered, that has a metadata document, or that has registered itself. */
export async function findClient(login: Login, id: string): Promise<Client | undefined> {
  if (hasDocument(login, id)) return login.documents.read(id);
  return login.settings.clients.get(id) ?? findStored(login.replicas, id);
}

/** Stores a client that has registered itself. It counts towards the quota of all anonymous callers. */
export async function storeClient(replicas: Replicas, client: Client): Promise<void> {
  const key = unusedKey(client.id);
  const unused: UnusedClient = { ...client, registeredAt: Date.now() };
  await replicas.write(key, client.id, JSON.stringify(unused), IDLE_CLIENT_TTL_MS, { owner: '' });

  const newestFirst = [...(await replicas.read(key)).values()]
    .map((json) => JSON.parse(json) as UnusedClient)
    .sort((a, b) => b.registeredAt - a.registeredAt);
  const surplus = newestFirst.filter((each, place) => place >= PLACES_PER_RECORD || hasExpired(each));
  await Promise.all(surplus.map(({ id }) => replicas.remove(key, id)));
}

/** A user has approved a client. If it has registered itself, it is kept for as long as their grant, and some more. */
export async function keepClient({ replicas, settings }: Login, id: string, user: UserName): Promise<void> {
  const client = await findStored(replicas, id);
  if (!client) return;
  const ttlMs = settings.grantTtlMs + IDLE_CLIENT_TTL_MS;
  await replicas.write(approvedKey(id), 'client', JSON.stringify(client), ttlMs, quotaOf(user));
  await replicas.remove(unusedKey(id), id);
}

async function findStored(replicas: Replicas, id: string): Promise<Client | undefined> {
  // In this order, a client that `keepClient` moves meanwhile is in one of the two.
  const unused = await replicas.get(unusedKey(id), id);
  const approved = await replicas.get(approvedKey(id), 'client');
  if (approved) return JSON.parse(approved) as Client;
  const client = unused === undefined ? undefined : (JSON.parse(unused) as UnusedClient);
  return client && !hasExpired(client) ? client : undefined;
}

function hasExpired({ registeredAt }: UnusedClient): boolean {
  return registeredAt + IDLE_CLIENT_TTL_MS <= Date.now();
}
