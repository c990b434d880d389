import { describe, expect, test } from 'vitest';
import { catchUp, stopClock } from '../support/clock.js';
import { WRITERS } from '../support/hosts.js';
import { textOf } from '../support/messages.js';
import { createServer } from './server.js';

describe.each(WRITERS)('by default on $name', (host) => {
  test('a stream gets a comment line after each 15 s of silence', async () => {
    const client = await (await host.start({ server: createServer() })).connect();
    const pass = stopClock();
    const stream = await client.listen();
    const { length } = stream.text;
    const sentAfter = (ms) => pass(ms).then(() => catchUp(client).then(() => stream.text.slice(length)));
    expect([await sentAfter(14_999), await sentAfter(1)]).toEqual(['', ':\n\n']);
    expect([await sentAfter(14_999), await sentAfter(1)]).toEqual([':\n\n', ':\n\n:\n\n']);
  });

  test('calls in flight at shutdown get 10 s', async () => {
    const { server, connect } = await host.start({ server: createServer() });
    const { gates } = server;
    const client = await connect();
    const pass = stopClock();
    const keys = ['early', 'late'];
    const [early, late] = keys.map((key) => client.send('tools/call', { name: 'hold', arguments: { key } }));
    await Promise.all(keys.map((key) => gates.passed(`${key} started`)));

    const closed = server.close();
    await pass(9999);
    gates.open('early', 'in time');
    expect(textOf((await early.reply()).result)).toBe('in time');
    await pass(1);
    expect((await late.reply()).error).toEqual({
      code: -32603,
      message: expect.stringContaining('shut down'),
    });
    await Promise.all([gates.passed('late aborted'), closed]);
  });
});
