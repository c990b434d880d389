import { once } from 'node:events';
import { isSuspension } from 'mcp-mount';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { FASTIFY, startStdio } from '@mcp-mount/test-support/hosts';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { ERAS } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { StdioWireClient } from '@mcp-mount/test-support/wire-client';
import { ask, createServer } from './server.js';
import { converse } from './user.js';

describe.each(ERAS)('a round in %s', (era) => {
  async function serve(setUp) {
    const logger = recordingLogger();
    const server = createServer({ logger });
    setUp?.(server);
    const site = await FASTIFY.start({ server });
    const complaints = () => logger.lines.filter(({ level }) => level !== 'debug');
    return { client: await connectOfficial(site.url, { era }), complaints, site };
  }

  test('ends as a suspension for middleware, which cannot swallow it, and logs nothing', async () => {
    const seen = [];
    const { client, complaints } = await serve((server) =>
      server.use((_ctx, next) => next().catch((error) => (seen.push(isSuspension(error)), { content: [] }))),
    );
    expect((await converse(client, 'sameTwice')).text).toBe('["a","a"]');
    expect(seen).toEqual([true, true]);
    expect(complaints()).toEqual([]);
  });

  test("that has ended takes no question from a middleware's catch", async () => {
    const { client } = await serve((server) =>
      server.use((ctx, next) => next().catch(() => ask(ctx, 'Fallback'))),
    );
    expect((await converse(client, 'stepBesideQuestion')).asked).toEqual(['A']);
  });

  test('may be ended by a question of middleware', async () => {
    const { client } = await serve((server) =>
      server.use(async (ctx, next) => {
        if (ctx.requestContext.params.name === 'one') await ask(ctx, 'Allow?');
        return next();
      }),
    );
    expect(await converse(client, 'one')).toMatchObject({ text: 'a', asked: ['Allow?', 'A'] });
  });

  test('whose end is caught and retried for ever fails its call, and the server goes on', async () => {
    const { client, complaints } = await serve();
    expect((await converse(client, 'retriesForEver')).error.message).toMatch(/rethrow when isSuspension/);
    expect(complaints()).toMatchObject([{ level: 'error' }]);
    expect((await converse(client, 'one')).text).toBe('a');
  });

  test('cannot begin in a completion', async () => {
    const options = {
      input: z.object({ word: z.string() }),
      complete: { word: (_typed, ctx) => ask(ctx, 'A') },
    };
    const { client } = await serve((server) => server.prompt('say', options, () => ''));
    const completion = client.complete({
      ref: { type: 'ref/prompt', name: 'say' },
      argument: { name: 'word', value: '' },
    });
    await expect(completion).rejects.toThrow(/completion\/complete cannot ask the client/);
  });

  test('cannot begin after the reply', async () => {
    let kept;
    const { client } = await serve((server) => server.tool('keeps', {}, (_args, ctx) => void (kept = ctx)));
    await converse(client, 'keeps');
    await expect(ask(kept, 'A')).rejects.toThrow(/asked after the reply/);
  });

  test('of a cancelled call starts no step and asks nothing', async () => {
    let kept;
    const { site } = await serve((server) =>
      server.tool('waits', {}, (_args, ctx) => new Promise(() => (kept = ctx))),
    );
    const call = (await site.connect({ era })).send('tools/call', { name: 'waits' });
    await expect.poll(() => kept).toBeDefined();
    await call.cancel();
    await expect.poll(() => kept.signal.aborted).toBe(true);

    const work = vi.fn();
    await expect(kept.step('late', work)).rejects.toMatchObject({ name: 'AbortError' });
    await expect(ask(kept, 'A')).rejects.toMatchObject({ name: 'AbortError' });
    expect(work).not.toHaveBeenCalled();
  });
});

test('a question left unawaited on stdio is logged, and the server goes on', async () => {
  const program = startStdio(new URL('server.ts', import.meta.url), { serverOptions: { isLoud: true } });
  const client = new StdioWireClient(program);
  await client.call('forgets');
  await expect.poll(() => program.stderr).toMatch(/ctx\.elicit was not awaited/);
  await client.call('trace');
});

test.each(ERAS)(
  'a handler that retries a step for ever after a cancellation is stopped, in %s',
  async (era) => {
    let attempts = 0;
    const server = createServer().tool('stubborn', {}, async (_args, ctx) => {
      await ctx.reportProgress(1);
      await once(ctx.signal, 'abort');
      // Without a stop this gives up at last, so that the test fails and does not hang.
      while (++attempts < 300_000) await ctx.step('work', () => 'done').catch(() => {});
    });
    const client = await (await FASTIFY.start({ server })).connect({ era });
    const call = client.send('tools/call', { name: 'stubborn', _meta: { progressToken: 1 } });
    await call.inbox.take('notifications/progress');
    await call.cancel();
    await expect.poll(() => attempts).toBeGreaterThan(0);
    expect(attempts).toBe(100_000);
  },
);
