import { once } from 'node:events';
import { expect, test } from 'vitest';
import { isReply, MODERN, textOf } from '@mcp-mount/test-support/messages';
import { describeAllTargets } from '@mcp-mount/test-support/shared-client';

async function start(client, key, id, name = 'until_aborted') {
  const call = client.send('tools/call', { name, arguments: { key } }, { id });
  await client.call('await_gate', { key: `${key} started` });
  return call;
}

const ending = async (client, key) => textOf(await client.call('await_gate', { key: `${key} ended` }));

/** How a call ends when it is let go now. */
async function release(client, key) {
  await client.call('open_gate', { key });
  return ending(client, key);
}

describeAllTargets(new URL('../servers/context.ts', import.meta.url), ({ era, isHttp }) => {
  const cancelsByMessage = !isHttp || era !== MODERN;

  test.for([0, 'text'])(
    'cancelling the id %j aborts the signal, and no reply comes',
    async (id, { client }) => {
      const call = await start(client, `cancel ${id}`, id);
      await call.cancel();
      expect(await ending(client, `cancel ${id}`)).toBe('AbortError');
      if (isHttp) await call.inbox.closed();
      expect(call.inbox.messages.filter(isReply)).toEqual([]);
    },
  );

  if (cancelsByMessage) {
    test('a signal first read after the cancellation is aborted', async ({ client }) => {
      const call = await start(client, 'late', 'late', 'signal_read_late');
      await call.cancel();
      expect(await release(client, 'late')).toBe('true');
    });
  }

  test('a cancellation that names no running call changes nothing', async ({ client }) => {
    const call = await start(client, 'other', 5000);
    for (const params of [{ requestId: '5000' }, { requestId: 5001 }, { requestId: null }, {}, undefined]) {
      await client.notify('notifications/cancelled', params);
    }
    expect(await release(client, 'other')).toBe('not aborted');
    expect(textOf((await call.reply()).result)).toBe('ended');
  });

  if (isHttp) {
    test("a client cannot cancel another's call", async ({ client }) => {
      const other = await client.site.connect({ era });
      await start(client, 'foreign', 'same');
      await other.notify('notifications/cancelled', { requestId: 'same' });
      expect(await release(client, 'foreign')).toBe('not aborted');
    });

    test('hanging up cancels on 2026-07-28 alone', async ({ client }) => {
      const connected = once(client.site.httpServer, 'connection');
      const call = client.send('tools/call', { name: 'until_aborted', arguments: { key: 'hang up' } });
      const [socket] = await connected;
      await client.call('await_gate', { key: 'hang up started' });
      call.hangUp();
      await new Promise((resolve) => socket.once('close', resolve));
      expect(await release(client, 'hang up')).toBe(era === MODERN ? 'AbortError' : 'not aborted');
    });
  }

  if (isHttp && era !== MODERN) {
    test('ending a session aborts its calls', async ({ client }) => {
      const other = await client.site.connect({ era });
      await start(other, 'deleted', 'deleted');
      await other.endSession();
      expect(await ending(client, 'deleted')).toBe('AbortError');
    });
  }
});
