import { once } from 'node:events';
import { McpServer, resourceContents } from 'mcp-mount';
import { z } from 'zod';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { Gates } from '@mcp-mount/test-support/gates';

const byKey = z.object({ key: z.string() });

/** Handlers that report what their Context holds. */
export function createServer(options) {
  const mcp = new McpServer({
    name: 'context',
    logger: recordingLogger(),
    async *lifespan() {
      yield { shelf: 'A' };
    },
    ...options,
  });
  const gates = new Gates(mcp);
  const seen = new WeakSet();

  function report(args, ctx) {
    const isFresh = !seen.has(ctx);
    seen.add(ctx);
    const { request, ...record } = ctx.requestContext;
    return JSON.stringify({
      args,
      isFresh,
      requestId: ctx.requestId,
      headers: ctx.headers && Object.fromEntries(ctx.headers),
      auth: ctx.auth,
      clientInfo: ctx.session.clientInfo,
      requestUrl: request && (URL.canParse(request.url) ? new URL(request.url).pathname : request.url),
      ...record,
    });
  }
  mcp.tool('report', {}, report);
  mcp.tool('report_loosely', { input: z.looseObject({}) }, report);
  mcp.resource('context://report', {}, report);
  mcp.prompt('report', {}, report);

  mcp.tool('header', { input: z.object({ name: z.string() }) }, ({ name }, { headers }) =>
    JSON.stringify([headers.get(name), headers.has(name)]),
  );

  mcp.tool('meet', { input: z.object({ key: z.string(), n: z.int(), of: z.int() }) }, async (args, ctx) => {
    await gates.meet(args.key, args.of);
    return JSON.stringify([args.n, ctx.requestId, ctx.headers?.get('x-n') ?? null]);
  });

  mcp.resource('catalog://genres', {}, () => 'fiction, non-fiction, poetry');
  mcp.resource('catalog://cover', { mimeType: 'image/png' }, () => Uint8Array.of(1, 2, 3));
  mcp.resource('catalog://stock/{title}', {}, async ({ title }) => ({ title, copies: 2 }));
  mcp.resource('catalog://both', {}, () =>
    resourceContents([{ text: 'one' }, { uri: 'a://b', text: 'two' }]),
  );
  mcp.resource('catalog://loop', {}, (_variables, ctx) => ctx.readResource('catalog://loop'));
  mcp.tool('read', { input: z.object({ uri: z.string() }) }, async ({ uri }, { readResource }) => {
    const blocks = await readResource(uri);
    const plain = (content) => (content instanceof Uint8Array ? { bytes: [...content] } : content);
    return JSON.stringify(blocks.map((block) => ({ ...block, content: plain(block.content) })));
  });

  async function progress({ key }, ctx) {
    await ctx.reportProgress(1, 2, 'Half\u2028way');
    await gates.passed(key);
    await ctx.reportProgress(2, 2);
    return 'do\u2028n\u2029e\u0085';
  }
  mcp.tool('progress', { input: byKey }, progress);
  mcp.resource('context://progress/{key}', {}, progress);
  mcp.prompt('progress', { input: byKey }, progress);
  mcp.tool('uneven_progress', { input: byKey }, async ({ key }, ctx) => {
    for (const [index, value] of [0, 0, -1, Number.NaN, 0.5, 0.25, Infinity].entries()) {
      await ctx.reportProgress(value);
      if (index === 0) await gates.passed(key);
    }
  });
  mcp.tool('quick_progress', {}, (_args, ctx) => {
    for (let done = 1; done <= 20; done++) void ctx.reportProgress(done);
  });
  mcp.tool('late_progress', { input: byKey }, ({ key }, ctx) => {
    void gates
      .passed(key)
      .then(() => ctx.reportProgress(1))
      .then(() => gates.open(`${key} reported`));
  });

  mcp.tool('until_aborted', { input: byKey }, async ({ key }, ctx) => {
    gates.open(`${key} started`);
    await Promise.race([once(ctx.signal, 'abort'), gates.passed(key)]);
    gates.open(`${key} ended`, ctx.signal.aborted ? ctx.signal.reason.name : 'not aborted');
    return 'ended';
  });
  mcp.tool('signal_read_late', { input: byKey }, async ({ key }, ctx) => {
    gates.open(`${key} started`);
    await gates.passed(key);
    gates.open(`${key} ended`, String(ctx.signal.aborted));
  });

  const byMember = z.object({ member: z.string(), uri: z.string().optional() });
  const notify = (from, { member, uri }) =>
    from[member](member === 'notifyResourceUpdated' ? uri : undefined);
  mcp.tool('notify', { input: byMember }, (args, ctx) => notify(ctx, args));
  mcp.tool('notify_from_server', { input: byMember }, (args) => notify(mcp, args));
  mcp.tool('send', { input: byMember }, ({ member, uri }, ctx) => ctx.session[member](uri));
  return mcp;
}
