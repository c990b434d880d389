import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const docs = readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' }).map(
  (name) => `docs/${name}`,
);
const paths = [...readdirSync(ROOT), ...docs].filter((path) => path.endsWith('.md'));

/** Every page of the manual and of the contributors' notes, with its path from the root. */
export const PAGES = paths.map((path) => ({ path, text: readFileSync(join(ROOT, path), 'utf8') }));

const BLOCK = /^(?:<!-- given:((?:(?!-->)[^])*)-->\s*)?^```(?:ts|typescript)\n([^]*?)^```$/dgm;

/** A page's TypeScript blocks, each with its first line and the stand-ins of a `given` comment before it. */
export function codeBlocks(text) {
  return [...text.matchAll(BLOCK)].map((match) => ({
    given: match[1] ?? '',
    code: match[2],
    line: text.slice(0, match.indices[2][0]).split('\n').length,
  }));
}
