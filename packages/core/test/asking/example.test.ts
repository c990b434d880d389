import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { ERAS, textOf } from '@mcp-mount/test-support/messages';
import { connectOfficial } from '@mcp-mount/test-support/official-client';
import { startProgram } from '@mcp-mount/test-support/programs';

const MAIN = fileURLToPath(new URL('../../../../examples/asking/main.ts', import.meta.url));

test('the example takes an order from a client of each era, and holds one copy for each', async () => {
  const program = startProgram(process.execPath, ['--import', 'tsx', MAIN], {
    env: { ...process.env, PORT: '0' },
  });
  const [url] = await program.waitFor(/http:\S+\/mcp/);

  for (const [index, era] of ERAS.entries()) {
    const client = await connectOfficial(url, { era });
    const asked = [];
    client.setRequestHandler('elicitation/create', ({ params }) => {
      asked.push(params.message);
      return { action: 'accept', content: asked.length === 1 ? { speed: 'courier' } : { confirm: true } };
    });
    const order = async (title) =>
      textOf(await client.callTool({ name: 'order_book', arguments: { title } }));

    expect(await order('Dune')).toBe(`Ordered. Your ticket is Dune-${index + 1}.`);
    expect(await order('Beowulf')).toBe('We do not sell Beowulf.');
    expect(asked).toEqual(['How shall we send Dune?', 'Pay 21 for Dune?']);
  }
});
