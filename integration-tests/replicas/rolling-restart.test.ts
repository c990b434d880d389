import { setTimeout as delay } from 'node:timers/promises';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ElicitRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import { describe, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { CAPABILITIES, CLIENT_INFO, ERAS, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { programPath } from '@mcp-mount/test-support/programs';
import { documented, startCaddy, startHaproxy } from '@mcp-mount/test-support/proxies';
import { startRedis } from '@mcp-mount/test-support/redis';
import { spawnPair, startBalancer, YES } from '@mcp-mount/test-support/fleet/fleet';

const REPLIES = {
  where: /^[AB]$/,
  slow: /^[AB]$/,
  confirm: /^accept on [AB]$/,
  order: /^hold on .*ship on [AB]$/,
};

async function realClients(url) {
  const clients = await Promise.all(ERAS.map((era) => connectOfficial(url, { era })));
  for (const client of clients) client.setRequestHandler('elicitation/create', () => YES);
  const older = new Client(CLIENT_INFO, { capabilities: CAPABILITIES });
  older.setRequestHandler(ElicitRequestSchema, () => YES);
  onTestFinished(() => older.close());
  await older.connect(new StreamableHTTPClientTransport(new URL(url)));
  return [...clients, older];
}

const UNANSWERED = 'its answer was lost';

/** What is reset can be a legacy client's answer to a question. That client does not send it again, so its call waits on. */
async function textOfCall(client, name) {
  const reply = client.callTool({ name }).then(textOf, String);
  if (name !== 'confirm' && name !== 'order') return reply;
  const waiting = new AbortController();
  return Promise.race([reply, delay(20_000, UNANSWERED, waiting)]).finally(() => waiting.abort());
}

/**
 * Without a health check, a call that connects as its replica stops listening is reset, and must not be sent again.
 * `mostReset` bounds how many were, by nginx's log or else by the calls that were in flight. `reset` is what the
 * client sees of one: HAProxy may close the client's connection in place of an error page.
 */
const PROXIES = [
  {
    program: 'nginx',
    start: startBalancer,
    mostReset: ({ program }) => program.output.match(/reset by peer/g)?.length ?? 0,
  },
  {
    program: 'haproxy',
    start: (replicas) => startHaproxy(documented('haproxy', replicas)),
    reset: /502 Bad Gateway|fetch failed/,
    mostReset: (_proxy, callers) => callers.length,
  },
  {
    program: 'caddy',
    start: (replicas) => startCaddy(documented('caddyfile', replicas)),
    noticeMs: 3000,
    mostReset: () => 0,
  },
];

describe.each(PROXIES)('a rolling restart behind $program', (setup) => {
  const { program, start, noticeMs, reset = /502 Bad Gateway/, mostReset } = setup;
  const canRun = programPath('redis-server') && programPath(program);
  test.runIf(canRun)(
    'fails no call of real clients of both eras that a replica has accepted or refused',
    async () => {
      const replicas = await spawnPair({ url: (await startRedis()).url, noticeMs });
      const proxy = await start(replicas);
      const clients = await realClients(proxy.url);
      const failures = [];
      const seen = new Set();
      onTestFailed(() => console.log(proxy.program?.output, failures));
      let isOver = false;
      onTestFinished(() => void (isOver = true));

      async function keepCalling(caller) {
        const { client, name } = caller;
        for (; !isOver; caller.calls++) {
          const text = await textOfCall(client, name);
          if (!REPLIES[name].test(text)) failures.push(`${name}: ${text}`);
          seen.add(text.at(-1));
        }
      }
      const callers = clients.flatMap((client) =>
        Object.keys(REPLIES).map((name) => ({ client, name, calls: 0 })),
      );
      const running = callers.map(keepCalling);
      async function moreCalls() {
        const before = callers.map(({ calls }) => calls);
        await expect.poll(() => callers.every(({ calls }, index) => calls > before[index] + 2)).toBe(true);
      }

      for (const replica of replicas) {
        await moreCalls();
        expect(await replica.stop('SIGTERM')).toEqual([0, null]);
        await moreCalls();
        seen.clear();
        await replica.start();
        // A proxy with health checks takes a moment to use the replica again.
        await expect.poll(() => seen).toContain(replica === replicas[0] ? 'A' : 'B');
      }
      await moreCalls();
      isOver = true;
      await Promise.all(running);
      expect(failures.filter((text) => !reset.test(text) && !text.endsWith(UNANSWERED))).toEqual([]);
      expect(failures.length).toBeLessThanOrEqual(mostReset(proxy, callers));
    },
    120_000,
  );
});
