import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { listenOnNode } from '../servers/hosts.js';
import { obey } from './obey.js';

// A process that answers challenges, and counts the events that webhooks bring.

const received = new Set<string>();
let onEvent: (() => void) | undefined;

const server = await listenOnNode(async (request, response) => {
  const { challenge, eventId } = (await json(request)) as { challenge?: string; eventId?: string };
  response.end(challenge && JSON.stringify({ challenge }));
  if (eventId) received.add(eventId);
  onEvent?.();
});

const commands = {
  origin: (): string => `http://127.0.0.1:${(server.address() as AddressInfo).port}`,

  /** Waits until it has had so many different events since the last wait. */
  async receive(count: number): Promise<void> {
    while (received.size < count) await new Promise<void>((resolve) => (onEvent = resolve));
    received.clear();
  },
};

export type ReceiverCommands = typeof commands;
obey(commands);
