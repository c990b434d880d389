import fc from 'fast-check';
import { McpServer } from 'mcp-mount';
import { expect, test } from 'vitest';
import { SECRETS } from '@mcp-mount/test-support/callers';
import { recordingLogger } from '@mcp-mount/test-support/logger';
import { testClient } from '@mcp-mount/test-support/tenants';

const rowsOf = (scheme, from, to) =>
  Array.from({ length: Math.max(to - from, 0) }, (_, index) => ({
    uri: `${scheme}://${from + index}`,
    name: 'row',
  }));

/** A template over a table. `reads.count` is how many rows it has read. */
function addTable(mcp, scheme, size, reads = { count: 0 }) {
  function list(_ctx, { cursor = '0', limit }) {
    const end = Math.min(Number(cursor) + limit, size);
    const resources = rowsOf(scheme, Number(cursor), end);
    reads.count += resources.length;
    return { resources, nextCursor: end < size ? String(end) : null };
  }
  return mcp.resource(`${scheme}://{id}`, { list }, () => '');
}

async function pagesOf(client) {
  const pages = [];
  let cursor;
  do {
    const page = await client.request('resources/list', { cursor });
    pages.push(page.resources.map(({ uri }) => uri));
    cursor = page.nextCursor;
  } while (cursor);
  return pages;
}

test("a template's list pages through 100,000 rows, and reads each once", async () => {
  const reads = { count: 0 };
  const pages = await pagesOf(
    await testClient(addTable(new McpServer({ name: 'Rows' }), 'row', 100_000, reads)),
  );
  expect([pages.length, new Set(pages.flat()).size, reads.count]).toEqual([500, 100_000, 100_000]);
});

test('any mix of fixed resources, whole lists and paged ones gives each entry once and in order', async () => {
  const templates = fc.array(fc.tuple(fc.boolean(), fc.nat(9)), { maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 5 }), fc.nat(7), templates, async (pageSize, fixed, lists) => {
      const [mcp, reads] = [new McpServer({ name: 'Rows', pageSize }), { count: 0 }];
      const expected = rowsOf('fixed', 0, fixed);
      for (const { uri } of expected) mcp.resource(uri, {}, () => '');
      for (const [index, [isPaged, size]] of lists.entries()) {
        const rows = rowsOf(`t${index}`, 0, size);
        if (isPaged) addTable(mcp, `t${index}`, size, reads);
        else mcp.resource(`t${index}://{id}`, { list: () => rows }, () => '');
        expected.push(...rows);
      }
      const pages = await pagesOf(await testClient(mcp));
      expect(pages.flat()).toEqual(expected.map(({ uri }) => uri));
      expect(pages.slice(0, -1).filter(({ length }) => length !== pageSize)).toEqual([]);
      expect(reads.count).toBe(lists.reduce((sum, [isPaged, size]) => sum + (isPaged ? size : 0), 0));
    }),
    { seed: 20_260_728, numRuns: 200 },
  );
});

// Clients may hold this very text. Add a sample for a new version; never edit one.
const CURSOR_V1 =
  'v1.HrgKjAYb8UQ-OEREGQ-ftSnyOhOVR_QitxV_mTr5aesaq6M2FxQZnDkB1-UnwCpIsHyD2K4aXGsHHamPxve_3wmzytpEU0pnkEieM3QNo99rAmBzgO5B';

test('version 1 of a cursor opens, unless it was altered', async () => {
  const client = await testClient(
    addTable(new McpServer({ name: 'Rows', pageSize: 2, secrets: SECRETS }), 'row', 3),
  );
  expect((await client.request('resources/list', { cursor: CURSOR_V1 })).resources).toEqual(
    rowsOf('row', 2, 3),
  );
  await expect(client.request('resources/list', { cursor: `${CURSOR_V1}A` })).rejects.toThrow(
    'not one that this list gave',
  );
});

test('a cursor that is no string is named as the mistake', async () => {
  const mcp = new McpServer({ name: 'Rows', logger: recordingLogger() });
  mcp.resource('row://{id}', { list: () => ({ resources: [], nextCursor: 5 }) }, () => '');
  await expect(pagesOf(await testClient(mcp))).rejects.toThrow('must be a string, as String(id) is');
});
