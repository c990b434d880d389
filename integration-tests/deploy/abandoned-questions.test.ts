import { expect, test } from 'vitest';
import { textOf } from '@mcp-mount/test-support/messages';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';
import { startSmall } from './small-heap.js';

test("one caller's abandoned questions make way, oldest first, and lock out no other caller", async () => {
  const site = await startSmall('fastify', { heapMb: 64, hasAuth: true });
  const [max, ada] = ['max', 'ada'].map(
    (user) => new HttpWireClient(site.url, { headers: { 'x-user': user } }),
  );
  const answer = (client, { requestState, inputRequests }) => {
    const inputResponses = { [Object.keys(inputRequests)[0]]: { action: 'decline' } };
    return client.result('tools/call', { name: 'review', requestState, inputResponses });
  };
  const [adas, oldest] = [await ada.call('review'), await max.call('review')];
  for (let sent = 0; sent < 1000; sent += 20)
    await Promise.all(Array.from({ length: 20 }, () => max.call('survey')));

  expect(textOf(await answer(ada, adas))).toBe('decline');
  expect(textOf(await answer(max, await max.call('review')))).toBe('decline');
  await expect(answer(max, oldest)).rejects.toThrow('interrupted to free memory');
});
