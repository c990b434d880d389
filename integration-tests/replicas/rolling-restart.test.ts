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

async function realClients(url, fetch) {
  const transportOptions = { fetch };
  const clients = await Promise.all(ERAS.map((era) => connectOfficial(url, { era, transportOptions })));
  for (const client of clients) client.setRequestHandler('elicitation/create', () => YES);
  const older = new Client(CLIENT_INFO, { capabilities: CAPABILITIES });
  older.setRequestHandler(ElicitRequestSchema, () => YES);
  onTestFinished(() => older.close());
  await older.connect(new StreamableHTTPClientTransport(new URL(url), transportOptions));
  return [...clients, older];
}

/**
 * Notes each message that the proxy could not deliver, and sends it again. A legacy client would not do so for its
 * answer to a question, and its call would wait on. HAProxy may close the connection in place of a 502.
 */
function resending(resets) {
  return async function send(url, init) {
    // The clients share one signal between their requests, on which fetch would leave thousands of listeners.
    const request = { ...init, signal: init.signal && AbortSignal.any([init.signal]) };
    if (init.method !== 'POST') return fetch(url, request);
    const response = await fetch(url, request).catch(() => init.signal?.throwIfAborted());
    if (response && response.status !== 502) return response;
    resets.push(init.body);
    return send(url, init);
  };
}

/**
 * Without a health check, a message that connects as its replica stops listening is reset, and the proxy must not send
 * it again. `mostReset` bounds how many were, by nginx's log or else by the calls that were in flight at each stop.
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
    mostReset: (_proxy, inFlight) => inFlight,
  },
  {
    program: 'caddy',
    start: (replicas) => startCaddy(documented('caddyfile', replicas)),
    noticeMs: 3000,
    mostReset: () => 0,
  },
];

describe.each(PROXIES)('a rolling restart behind $program', (setup) => {
  const { program, start, noticeMs, mostReset } = setup;
  const canRun = programPath('redis-server') && programPath(program);
  test.runIf(canRun)(
    'fails no call of real clients of both eras that a replica has accepted or refused',
    async () => {
      const replicas = await spawnPair({ url: (await startRedis()).url, noticeMs });
      const proxy = await start(replicas);
      const [failures, resets] = [[], []];
      const clients = await realClients(proxy.url, resending(resets));
      const seen = new Set();
      onTestFailed(() => console.log(proxy.program.output, failures, resets));
      let isOver = false;
      onTestFinished(() => void (isOver = true));

      async function keepCalling(caller) {
        const { client, name } = caller;
        for (; !isOver; caller.calls++) {
          const text = await client.callTool({ name }).then(textOf, String);
          if (!REPLIES[name].test(text)) failures.push(`${name}: ${text}`);
          seen.add(text.at(-1));
          // Leaves the replica that is starting some of the machine.
          await delay(20);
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
      expect(failures).toEqual([]);
      expect(resets.length).toBeLessThanOrEqual(mostReset(proxy, callers.length * replicas.length));
    },
    120_000,
  );
});
