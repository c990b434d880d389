import { expect, test } from 'vitest';
import { Project } from '@mcp-mount/test-support/cli-project';
import { HttpWireClient } from '@mcp-mount/test-support/wire-client';

const SKILL = '---\nname: a\ndescription: About a.\n---\n\nDo it.\n';
const SERVER = `import { readFileSync } from 'node:fs';
import { McpServer } from 'mcp-mount';
import { defineView } from 'mcp-mount/apps';
import { skills } from 'mcp-mount/skills';

const html = readFileSync(new URL('chart.html', import.meta.url), 'utf8');
const mcp = new McpServer({ name: 'Shop', extensions: [await skills({ directory: 'skills' })] });
export default mcp.tool('sales', { view: defineView('ui://shop/chart', {}, () => html) }, () => '');
`;

test('mcp-mount dev picks up an edited view and an edited skill', async () => {
  const project = new Project({
    'server.ts': SERVER,
    'chart.html': 'one',
    'skills/a/SKILL.md': SKILL,
  });
  const client = new HttpWireClient(await project.dev().serving());
  const read = async (uri) => (await client.result('resources/read', { uri })).contents[0].text;
  expect(await read('ui://shop/chart')).toBe('one');

  project.write({ 'chart.html': 'two' });
  await expect.poll(() => read('ui://shop/chart')).toBe('two');
  project.write({ 'skills/a/SKILL.md': `${SKILL}Twice.` });
  await expect.poll(() => read('skill://a/SKILL.md')).toContain('Twice.');
});
