import {
  checkOptionNames,
  createExtension,
  isStringArray,
  quote,
  wholeNumber,
  type Call,
  type Extension,
  type ExtensionHooks,
  type ExtensionHost,
  type JsonObject,
  type Queue,
} from '#core';
import type { EventDefinition } from './define-event.js';
import { EXTENSION_ID } from './dialect.js';
import { EventType } from './event-type.js';
import { HOUR_MS } from './limits.js';
import { LogReader } from './log/reader.js';
import { poll } from './poll.js';
import { Publisher } from './publisher.js';
import { stream } from './push/stream-method.js';
import { Streams } from './push/streams.js';
import type { EventTypes } from './request.js';
import { QUEUE } from './webhooks/jobs.js';
import { subscribe, unsubscribe } from './webhooks/methods.js';
import { Subscriptions } from './webhooks/subscriptions.js';
import { WebhookWorker } from './webhooks/worker.js';

/** The options of `events`. */
export interface EventsOptions {
  /** How long an event is kept for its subscribers. Default: 24 hours. */
  retentionMs?: number;
  /** Receivers that may get webhooks although they are not public HTTPS, such as `http://127.0.0.1:4000`. */
  privateOrigins?: readonly string[];
}

/** Makes an extension for a server's `extensions`, with which clients get these events by poll, push or webhook. */
export function events(list: readonly EventDefinition[], options: EventsOptions = {}): Extension {
  checkOptionNames('events', options, ['retentionMs', 'privateOrigins']);
  const types = readTypes(list);
  const retentionMs = wholeNumber('retentionMs', options.retentionMs, 24 * HOUR_MS);
  const privateOrigins = readOrigins(options.privateOrigins ?? []);
  return createExtension((host) => attach(host, types, retentionMs, privateOrigins));
}

function attach(
  host: ExtensionHost,
  types: EventTypes,
  retentionMs: number,
  privateOrigins: readonly string[],
): ExtensionHooks[] {
  const reader = new LogReader(host.replicas, retentionMs);
  const streams = new Streams();
  const publisher = new Publisher(host, streams, retentionMs);
  const push = { hub: host.hub, reader, streams };
  const webhooks = { host, types, reader, subscriptions: new Subscriptions(host), privateOrigins };
  let queue: Queue | undefined;
  let worker: WebhookWorker | undefined;
  let drained: Promise<void> | undefined;
  host.replicas.onRecovered(() => streams.catchUp());
  for (const type of types.values()) type.attach(publisher);

  const inEveryEra: ExtensionHooks = {
    rootCapabilities: { events: {} },
    methods: {
      'events/list': { serve: ({ call }) => listEvents(types, call) },
      'events/subscribe': { serve: ({ call }) => subscribe(webhooks, call) },
      'events/unsubscribe': { passesOverload: true, serve: ({ call }) => unsubscribe(webhooks, call) },
    },
    needsBackend: () => 'The extension events',
    async connect() {
      queue = await host.replicas.openQueue(QUEUE);
      for (const type of types.values()) type.attach(publisher);
    },
    start: () => void (worker ??= new WebhookWorker(webhooks, queue!)),
    async drain(drainMs) {
      if (worker) drained = worker.drain(drainMs);
      worker = undefined;
      await drained;
    },
    async disconnect() {
      for (const type of types.values()) type.detach(publisher);
    },
  };
  const sessionless: ExtensionHooks = {
    isSessionless: true,
    capabilities: { [EXTENSION_ID]: {} },
    methods: {
      'events/poll': { targetParam: 'name', serve: ({ call }) => poll(types, reader, call) },
      'events/stream': {
        targetParam: 'name',
        passesOverload: true,
        serve: ({ call }) => stream(types, push, call),
      },
    },
  };
  return [inEveryEra, sessionless];
}

function listEvents(types: EventTypes, { auth, peer, exchange }: Call): JsonObject {
  const delivery = [
    ...(auth ? ['webhook'] : []),
    ...(peer.hasSession || exchange.mount.buffersReplies ? [] : ['push']),
    ...(peer.hasSession ? [] : ['poll']),
  ];
  const offered = delivery.length > 0 ? [...types.values()].filter((type) => type.isVisibleTo(auth)) : [];
  return { events: offered.map((type) => type.describe(delivery)) };
}

function readTypes(list: readonly EventDefinition[]): EventTypes {
  if (!Array.isArray(list) || !list.every((each) => each instanceof EventType))
    throw new TypeError('events takes an array of what defineEvent gives, as in events([moved]).');
  const types = new Map<string, EventType>();
  for (const type of list) {
    if (types.has(type.name)) throw new TypeError(`${type.label} is in the list twice. Use another name.`);
    types.set(type.name, type);
  }
  return types;
}

function readOrigins(given: readonly string[]): string[] {
  if (!isStringArray(given)) throw new TypeError('events: privateOrigins must be an array of origins.');
  return given.map((text) => {
    const url = URL.parse(text);
    if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
    throw new TypeError(
      `events: ${quote(text)} in privateOrigins is no origin, such as http://127.0.0.1:4000.`,
    );
  });
}
