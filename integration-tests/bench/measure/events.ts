import type { Child } from '../harness/child.js';
import type { Rig } from '../harness/rig.js';
import type { EventsCommands } from '../servers/events.js';
import { compare } from './backends.js';
import type { Figures } from './turns.js';

const EMITS = 2000;
const MESSAGES_PER_STREAM = 10;
const DELIVERIES = 200;

/** Microseconds of the server's CPU for each of `count` pieces of work. */
async function cpuFor(
  server: Child<EventsCommands>,
  count: number,
  work: () => Promise<void>,
): Promise<number> {
  const before = await server.ask('cpuMicros');
  await work();
  return ((await server.ask('cpuMicros')) - before) / count;
}

/** An emit and its jobs, beside `size` webhook subscriptions of other tenants. The floor has a hundred. */
export async function measureEmit(rig: Rig, size: number): Promise<Figures> {
  async function beside(subscriptions: number): Promise<() => Promise<number>> {
    const { server } = await rig.startEvents();
    await server.ask('subscribeOthers', subscriptions);
    return () => cpuFor(server, EMITS, () => server.ask('emit', EMITS));
  }
  return compare(rig, await beside(100), await beside(size));
}

/** An event for each of `size` streams, with its emit. The floor is a change notice to as many, on the same server. */
export async function measurePush(rig: Rig, size: number): Promise<Figures> {
  const { server } = await rig.startEvents();
  const listeners = await rig.startListeners(await server.ask('port'));
  await listeners.ask('growTo', size);
  await listeners.ask('openEventStreams', size);
  const toAll = (method: string, send: () => Promise<void>) => (): Promise<number> =>
    cpuFor(server, size * MESSAGES_PER_STREAM, async () => {
      for (let n = 0; n < MESSAGES_PER_STREAM; n++) {
        await send();
        await listeners.ask('receive', { method, count: size });
      }
    });
  return compare(
    rig,
    toAll('notifications/tools/list_changed', () => server.ask('notify')),
    toAll('notifications/events/event', () => server.ask('emit', 1)),
  );
}

/** Time by the clock for each delivery to one receiver, from the first emit, on Redis. The floor only signs and posts. */
export async function measureWebhooks(rig: Rig): Promise<Figures> {
  const { server, receiver } = await rig.startEvents('Redis');
  await server.ask('subscribe');
  const timed = (command: 'bareLoop' | 'emit') => async (): Promise<number> => {
    const began = performance.now();
    await Promise.all([server.ask(command, DELIVERIES), receiver.ask('receive', DELIVERIES)]);
    return ((performance.now() - began) * 1000) / DELIVERIES;
  };
  return compare(rig, timed('bareLoop'), timed('emit'));
}
