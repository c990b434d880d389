import { McpServer, memoryBackend } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';
import { z } from 'zod';
import { as, guarded, SECRETS } from '@mcp-mount/test-support/callers';
import { FASTIFY } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { WITH_EVENTS } from '@mcp-mount/test-support/webhook-receiver';

export const NAME = 'card.moved';
export const ANN = { subject: 'ann', tenant: 'acme', scopes: ['cards:read'] };
export const ACME = { tenant: 'acme' };
export const DONE = { id: 4, status: 'done' };
export const HOUR = 60 * 60 * 1000;

export function defineMoved(options) {
  return defineEvent(NAME, {
    description: 'A card has moved.',
    input: z.object({ status: z.string().optional() }),
    payload: z.object({ id: z.int(), status: z.string() }),
    scopes: ['cards:read'],
    match: (data, args) => !args.status || data.status === args.status,
    ...options,
  });
}

/** A server with `card.moved`. `emit(id)` sends one to Acme. Other options go to `events`. */
export function createBoard({ event, backend = memoryBackend(), receivers = [], ...options } = {}) {
  const moved = defineMoved(event);
  const logger = recordingLogger();
  const extension = events([moved], { privateOrigins: receivers.map(({ origin }) => origin), ...options });
  const server = new McpServer({ name: 'Board', secrets: SECRETS, backend, logger, extensions: [extension] });
  const emit = (id, data = DONE, audience = ACME) => moved.emit(data, audience, { id });
  return { server, moved, logger, emit };
}

/** Serves a board. `join()` connects a client that has a method for each of the extension's. */
export async function serveBoard({ mount = guarded(), ...options } = {}) {
  const board = createBoard(options);
  const site = await FASTIFY.start({ server: board.server, ...mount });
  async function join(caller = ANN, clientOptions = { capabilities: WITH_EVENTS }) {
    const client = await site.connect({ headers: caller ? as(caller) : {}, ...clientOptions });
    const ask = (method) => (params) => client.result(`events/${method}`, { name: NAME, ...params });
    async function stream(params) {
      const sent = client.send('events/stream', { name: NAME, ...params });
      const next = async (kind = 'event') => (await sent.inbox.take(`notifications/events/${kind}`)).params;
      return Object.assign(sent, { next, active: await next('active') });
    }
    return Object.assign(client, {
      poll: ask('poll'),
      subscribe: ask('subscribe'),
      unsubscribe: ask('unsubscribe'),
      stream,
    });
  }
  return { ...board, ...site, join };
}

export const byText = (a, b) => a.localeCompare(b);
export const idsOf = ({ events }) => events.map(({ eventId }) => eventId);

/** The ids of all events after a cursor. */
export async function drain(client, cursor) {
  const page = await client.poll({ cursor });
  return [...idsOf(page), ...(page.hasMore ? await drain(client, page.cursor) : [])];
}
