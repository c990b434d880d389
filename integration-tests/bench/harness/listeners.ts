import assert from 'node:assert/strict';
import { request } from 'node:http';
import { bookUri, eventsIn, modernRequest, type Request } from './messages.js';
import { obey } from './obey.js';

/** A process that holds listen streams to one server. Stream n wants changes of tools, and of book n. */
const port = Number(process.argv[2]);
const OPENED_AT_ONCE = 100;
const ACKNOWLEDGED = 'notifications/subscriptions/acknowledged';

const counts = new Map<string | undefined, number>();
let streams = 0;
let onMessage: (() => void) | undefined;

function listen(id: number): void {
  const notifications = { toolsListChanged: true, resourceSubscriptions: [bookUri(id)] };
  hold(modernRequest('subscriptions/listen', { notifications }, {}, id));
}

function hold({ headers, message }: Request): void {
  const { id } = message;
  request({ host: '127.0.0.1', port, path: '/mcp', method: 'POST', headers }, (response) => {
    let unfinished = '';
    response.setEncoding('utf8').on('data', (chunk: string) => {
      const events = (unfinished + chunk).split('\n\n');
      unfinished = events.pop()!;
      for (const { method, params } of events.flatMap(eventsIn)) {
        assert.equal(params?._meta?.['io.modelcontextprotocol/subscriptionId'], id);
        if (method === 'notifications/resources/updated') assert.equal(params.uri, bookUri(id));
        counts.set(method, (counts.get(method) ?? 0) + 1);
      }
      onMessage?.();
    });
    response.on('end', () => assert.fail(`Stream ${id} ended, with status ${response.statusCode}.`));
  }).end(JSON.stringify(message));
}

/** Waits for exactly `count` more notifications of this method. */
async function receive({ method, count }: { method: string; count: number }): Promise<void> {
  while ((counts.get(method) ?? 0) < count) await new Promise<void>((resolve) => (onMessage = resolve));
  assert.equal(counts.get(method), count);
  counts.delete(method);
}

const commands = {
  receive,
  async growTo(total: number): Promise<void> {
    while (streams < total) {
      const count = Math.min(OPENED_AT_ONCE, total - streams);
      for (let opened = 0; opened < count; opened++) listen(streams++);
      await receive({ method: ACKNOWLEDGED, count });
    }
  },
  async openEventStreams(total: number): Promise<void> {
    const params = { name: 'book.shelved', arguments: { shelf: 'fiction' } };
    for (let id = 0; id < total; id++) {
      hold(modernRequest('events/stream', params, {}, id));
      await receive({ method: 'notifications/events/active', count: 1 });
    }
  },
};

export type ListenerCommands = typeof commands;
obey(commands);
