import { EventsClientExtension } from '@modelcontextprotocol/client/ext/events';
import { expect, test } from 'vitest';
import { as } from '@mcp-mount/test-support/callers';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { serveFetch } from '@mcp-mount/test-support/webhook-receiver';
import { ANN, DONE, NAME, serveBoard } from './support.js';

test.each(['poll', 'push', 'webhook'])(
  'the official client gets events by %s, and resumes',
  async (delivery) => {
    const origin = await serveFetch((request) => extension.createWebhookHandler()(request));
    const extension = new EventsClientExtension({ webhook: { url: `${origin}/hook` } });
    const board = await serveBoard({ receivers: [{ origin }] });
    await connectOfficial(board.url, {
      extensions: [extension],
      transportOptions: { requestInit: { headers: as(ANN) } },
    });
    const wanted = { name: NAME, arguments: { status: 'done' }, delivery };

    const first = await extension.subscribe(wanted);
    const { cursor } = first;
    await first.cancel();
    await board.emit('other', { id: 5, status: 'todo' });
    await board.emit('missed');
    const second = await extension.subscribe({ ...wanted, cursor });
    for await (const event of second) {
      expect(event).toMatchObject({ eventId: 'missed', name: NAME, data: DONE });
      break;
    }
    await expect(extension.subscribe({ ...wanted, arguments: { status: 1 } })).rejects.toMatchObject({
      kind: 'invalidParams',
    });
  },
);
