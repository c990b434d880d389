import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { createAdaptorServer } from '@hono/node-server';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { HOST } from './address.js';
import type { Ledger } from './ledger.js';
import { Random } from './random.js';

const SUBSCRIBERS = ['fay', 'gus'];
const MODES = ['poll', 'push', 'webhook'] as const;
const EMITTERS = 3;
const PAUSE_MS = 300;
/** Longer than any chain of faults can hold up an event. */
const PATIENCE_MS = 120_000;

/** Emits events, and follows them with the official client in each mode. Each must reach all of its audience, and no other. */
export class EventTraffic {
  readonly #ledger: Ledger;
  readonly #handlers = new Map<string, (request: Request) => Promise<Response>>();
  readonly #receiver = createAdaptorServer({
    fetch: (request) => this.#handlers.get(new URL(request.url).pathname)!(request),
    overrideGlobalObjects: false,
  });
  /** The audience of each event whose `emit` has resolved. */
  readonly #stored = new Map<string, string>();
  readonly #subscriptions: { user: string; mode: string; received: Set<string> }[] = [];

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
  }

  get origin(): string {
    return `http://${HOST}:${(this.#receiver.address() as AddressInfo).port}`;
  }

  async listen(): Promise<void> {
    await once(this.#receiver.listen(0, HOST), 'listening');
  }

  async subscribe(url: string): Promise<void> {
    for (const user of SUBSCRIBERS) {
      const extension = new EventsClientExtension({ webhook: { url: `${this.origin}/${user}` } });
      this.#handlers.set(`/${user}`, extension.createWebhookHandler());
      await connect(url, user, [extension]);
      for (const mode of MODES) {
        const onGap = (): void => void this.#ledger.violations.push(`${user}'s ${mode} was told of a gap.`);
        const events = await extension.subscribe({ name: 'rang', delivery: mode, onGap });
        void this.#follow(user, mode, events);
      }
    }
  }

  async emit(url: string, seed: string, stop: AbortSignal): Promise<void> {
    const client = await connect(url, 'emitter', []);
    const emitter = async (_: unknown, name: number): Promise<void> => {
      const random = new Random(`${seed} emitter ${name}`);
      for (let n = 0; !stop.aborted; await delay(PAUSE_MS)) {
        const [id, to] = [`e${name}-${n++}`, random.pick(['everyone', ...SUBSCRIBERS])];
        const call = client.callTool({ name: 'ring', arguments: { id, to } }, { timeout: 25_000 });
        const isStored = await call.then(({ isError }) => !isError).catch(() => false);
        if (isStored) this.#stored.set(id, to);
        this.#ledger.count(isStored ? 'Done' : 'Requests that failed', 'event emitted');
      }
    };
    await Promise.all(Array.from({ length: EMITTERS }, emitter));
  }

  async checkArrivals(): Promise<void> {
    const deadline = Date.now() + PATIENCE_MS;
    this.#ledger.expect('some events were stored', this.#stored.size > 0, true);
    for (const { user, mode, received } of this.#subscriptions) {
      const missing = (): string[] =>
        [...this.#stored].flatMap(([id, to]) => (isFor(user, to) && !received.has(id) ? id : []));
      while (missing().length > 0 && Date.now() < deadline) await delay(PAUSE_MS);
      this.#ledger.expect(`the events that ${user}'s ${mode} has lost`, missing().join() || 'none', 'none');
    }
  }

  async #follow(
    user: string,
    mode: string,
    events: AsyncIterable<{ eventId: string; data: Record<string, unknown> }>,
  ): Promise<void> {
    const received = new Set<string>();
    this.#subscriptions.push({ user, mode, received });
    try {
      for await (const { eventId, data } of events) {
        this.#ledger.expect(`${eventId} is for ${user}`, isFor(user, data.to), true);
        this.#ledger.count('Done', `event received by ${mode}`);
        received.add(eventId);
      }
    } catch (error) {
      this.#ledger.violations.push(`${user}'s ${mode} has ended: ${(error as Error).message}`);
    }
  }
}

function isFor(user: string, audience: unknown): boolean {
  return audience === 'everyone' || audience === user;
}

async function connect(url: string, user: string, extensions: EventsClientExtension[]): Promise<Client> {
  const versionNegotiation = { mode: { pin: '2026-07-28' } } as const;
  const client = new Client({ name: 'soak', version: '1.0.0' }, { versionNegotiation, extensions });
  const requestInit = { headers: { 'x-user': user } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}
