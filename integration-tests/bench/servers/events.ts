import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { McpServer, memoryBackend } from 'mcp-mount';
import { defineEvent, events } from 'mcp-mount/events';
import { mcpPlugin } from 'mcp-mount/fastify';
import { redisBackend } from 'mcp-mount/redis';
import { createTestClient } from 'mcp-mount/testing';
import { Webhook } from 'standardwebhooks';
import { z } from 'zod';
import { obey } from '../harness/obey.js';
import { listenOnFastify } from './hosts.js';
import { BOOK_TEMPLATE } from './workload.js';

// A server with one event. Every caller of its mount is in the tenant that the events go to.

export interface EventsSetup {
  /** The origin that gets webhooks. */
  readonly receiver: string;
  readonly redisUrl?: string | undefined;
}

const TENANT = 'ours';
const SECRET = `whsec_${randomBytes(32).toString('base64')}`;
const DATA = { id: 4, shelf: 'fiction' };
const SUBSCRIPTIONS_PER_TENANT = 10;
/** As many as the library lets one receiver hold. */
const BARE_LOOPS = 4;

const { receiver, redisUrl } = JSON.parse(process.argv[2]!) as EventsSetup;
const shelved = defineEvent('book.shelved', {
  input: z.object({ shelf: z.string().optional() }),
  payload: z.object({ id: z.int(), shelf: z.string() }),
  match: (data, args) => !args.shelf || data.shelf === args.shelf,
});
const server = new McpServer({
  name: 'Bench',
  backend: redisUrl ? redisBackend({ url: redisUrl }) : memoryBackend(),
  extensions: [events([shelved], { privateOrigins: [receiver] })],
});
server.resource(BOOK_TEMPLATE, { name: 'book', watch: true }, () => 'A book.');
const auth = { identify: () => ({ subject: 'reader', tenant: TENANT }) };
const http = await listenOnFastify((app) => app.register(mcpPlugin, { server, auth }));

async function subscribe(tenant: string, count: number): Promise<void> {
  const client = await createTestClient(server, { auth: { subject: 'reader', tenant } });
  for (let n = 0; n < count; n++) {
    const delivery = { mode: 'webhook', url: receiver, secret: SECRET };
    await client.request('events/subscribe', {
      name: shelved.name,
      arguments: n ? { shelf: `${n}` } : {},
      delivery,
    });
  }
  await client.close();
}

async function signAndPost(): Promise<void> {
  const [id, now] = [randomUUID(), new Date()];
  const body = JSON.stringify({ eventId: id, name: shelved.name, timestamp: now, data: DATA });
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': Math.floor(now.getTime() / 1000),
    'webhook-signature': new Webhook(SECRET).sign(id, now, body),
  };
  const sent = request(receiver, { method: 'POST', headers }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  await once(response.resume(), 'end');
}

const commands = {
  port: (): number => (http.address() as AddressInfo).port,

  cpuMicros(): number {
    const { user, system } = process.cpuUsage();
    return user + system;
  },

  subscribe: (): Promise<void> => subscribe(TENANT, 1),

  async subscribeOthers(count: number): Promise<void> {
    for (let n = 0; n < count / SUBSCRIPTIONS_PER_TENANT; n++)
      await subscribe(`${n}`, SUBSCRIPTIONS_PER_TENANT);
  },

  notify: (): Promise<void> => server.notifyToolsChanged({ tenant: TENANT }),

  /** One a turn, so that no two share a write, and the jobs of each have run. */
  async emit(count: number): Promise<void> {
    for (let n = 0; n < count; n++) {
      await shelved.emit(DATA, { tenant: TENANT });
      await nextTurn();
    }
  },

  async bareLoop(count: number): Promise<void> {
    const loop = async (): Promise<void> => {
      while (count-- > 0) await signAndPost();
    };
    await Promise.all(Array.from({ length: BARE_LOOPS }, loop));
  },
};

export type EventsCommands = typeof commands;
obey(commands);
