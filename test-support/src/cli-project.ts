import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { textOf } from './messages.js';
import { startProgram } from './programs.js';
import { HttpWireClient } from './wire-client.js';

export const CHECKOUT = fileURLToPath(new URL('../../', import.meta.url));
export const COMMAND = join(CHECKOUT, 'packages/cli/bin.js');

/** The text of a server's file, with one tool `go`, and `pid` to tell its process. */
export function serverSource({ before = '', go = "() => 'one'", options = '' } = {}) {
  return `import { McpServer, ToolError } from 'mcp-mount';
${before}
const mcp: McpServer = new McpServer({ name: 'Shop', ${options} });
mcp.tool('go', {}, ${go});
mcp.tool('pid', {}, () => String(process.pid));
export default mcp;
`;
}

export const LOUD_LIFESPAN = `async *lifespan() {
  console.log('lifespan started');
  try { yield {}; } finally { await new Promise(setImmediate); console.log('lifespan ended'); }
},`;

/** A user's project in a folder outside the checkout, which is removed with its test. */
export class Project {
  folder = realpathSync(mkdtempSync(join(tmpdir(), 'mcp mount-')));
  command = COMMAND;

  constructor(files = {}, { type = 'module', packages = ['mcp-mount', 'zod'] } = {}) {
    onTestFinished(() => rmSync(this.folder, { recursive: true, force: true }));
    this.write({ 'package.json': JSON.stringify({ type }), ...files });
    for (const name of packages)
      symlinkSync(join(CHECKOUT, 'node_modules', name), this.prepare(`node_modules/${name}`));
  }

  /** The full path of a file, whose folder then exists. */
  prepare(name) {
    const path = join(this.folder, name);
    mkdirSync(dirname(path), { recursive: true });
    return path;
  }

  write(files) {
    for (const [name, text] of Object.entries(files))
      writeFileSync(this.prepare(name), text, { mode: 0o755 });
  }

  /** Starts the command. `next(pattern)` waits for output that comes after the last match. */
  start(args, { env, ...options } = {}) {
    const program = startProgram(process.execPath, [this.command, ...args], {
      cwd: this.folder,
      env: { ...process.env, ...env },
      ...options,
    });
    let seen = 0;
    program.next = async (pattern) => {
      const match = await program.waitFor({
        exec: (output) => pattern.exec(output.slice(seen)),
        toString: () => String(pattern),
      });
      seen += match.index + match[0].length;
      return match;
    };
    program.serving = async () => (await program.next(/Serving .* at (\S+)\n/))[1];
    return program;
  }

  dev(file = 'server.ts') {
    return this.start(['dev', file, '--port', '0', '--no-inspector']);
  }

  /** Runs the command to its end. */
  async finish(args, input = '') {
    const { child, exited } = this.start(args);
    child.stdin.end(input);
    const printed = { stdout: '', stderr: '' };
    for (const name of Object.keys(printed)) child[name].on('data', (chunk) => (printed[name] += chunk));
    const [code] = await exited;
    return { code, ...printed };
  }
}

export async function callTool(url, name = 'go', era) {
  return textOf(await (await new HttpWireClient(url, { era }).connect()).call(name));
}
