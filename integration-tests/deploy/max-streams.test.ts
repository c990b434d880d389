import { expect, test, vi } from 'vitest';
import { streamSlots } from '../../packages/core/src/http/stream-slots.js';
import { McpServer } from '../../packages/core/src/index.js';
import { fetchHandler } from '../../packages/fetch/src/index.js';
import { whenFinished } from '@mcp-mount/test-support/cleanup';
import { modern } from '@mcp-mount/test-support/deploy-calls';

// Opening 100,000 streams takes too long. So this runs on the source, where it can take most of their slots directly.
vi.mock('../../packages/core/dist/internal.js', () => import('../../packages/core/src/internal.js'));

test('by default a process has 100,000 streams, and an eighth more where none can be ended', async () => {
  const identify = ({ headers }) => ({ subject: headers.get('x-user') });
  const handler = fetchHandler({ server: new McpServer({ name: 'Depot' }), auth: { identify } });
  const bodies = [];
  whenFinished(() => Promise.all(bodies.map((body) => body.cancel())).then(handler.close));
  async function listen(user) {
    const { body, headers } = modern('subscriptions/listen', { notifications: {} }, { 'x-user': user });
    const init = { method: 'POST', headers, body: JSON.stringify(body) };
    const response = await handler(new Request('http://localhost/mcp', init));
    bodies.push(response.body);
    return response.status;
  }
  function takeForCalls(count) {
    const [auth, mount] = [{ subject: 'max' }, { streams: new Set() }];
    for (let taken = 0; taken < count; taken++) streamSlots.take(auth, mount, Infinity);
  }

  takeForCalls(99_999);
  expect([await listen('max'), await listen('max')]).toEqual([200, 503]);
  takeForCalls(12_499);
  // The first takes the place of max's one subscription, and the second fills the last of 112,500.
  expect([await listen('ada'), await listen('bob'), await listen('eve')]).toEqual([200, 200, 503]);
});
