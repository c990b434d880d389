import { defineView } from 'mcp-mount/apps';
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const pathOf = (name: string): string => fileURLToPath(new URL(`../view/${name}`, import.meta.url));

// A view is one HTML file. This example bundles it at the start, where your app would in its build.
const { output } = await build({
  input: pathOf('board.ts'),
  platform: 'browser',
  write: false,
  output: { codeSplitting: false, minify: true },
});
const html = `${await readFile(pathOf('board.html'), 'utf8')}
<style>${await readFile(pathOf('board.css'), 'utf8')}</style>
<script type="module">${output[0].code}</script>`;

export const boardView = defineView('ui://tracker/board', { prefersBorder: true }, () => html);
