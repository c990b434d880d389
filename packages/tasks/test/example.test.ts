import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { freePort, startProgram } from '@mcp-mount/test-support/programs';
import { startRedis } from '@mcp-mount/test-support/redis';
import { HAS_REDIS } from '@mcp-mount/test-support/task-sites';

function run(file, args, env) {
  const path = fileURLToPath(new URL(`../../../examples/tasks/${file}`, import.meta.url));
  return startProgram(process.execPath, ['--import', 'tsx', path, ...args], {
    env: { ...process.env, ...env },
  });
}

async function startShop(env) {
  const shop = run('server.ts', [], env);
  const [url] = await shop.waitFor(/http:\S+\/mcp/);
  return Object.assign(shop, { url });
}

test.skipIf(!HAS_REDIS)('the example on Redis prints each chapter once through a restart', async () => {
  const env = { PORT: String(await freePort()), REDIS_URL: (await startRedis()).url };
  const before = await startShop(env);
  const client = run('client.ts', [before.url, '3']);
  await before.waitFor(/Printed chapter 1/);
  await before.stop('SIGTERM');
  const after = await startShop(env);

  await client.waitFor(/Dune is bound in cloth/);
  const printed = [...(before.output + after.output).matchAll(/Printed chapter (\d)/g)];
  expect(printed.map(([, chapter]) => chapter)).toEqual(['1', '2', '3']);
});
