import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, programPath, startProgram, tempFolder, waitForPort } from './programs.js';

/** The deployment guide's config in this language for this many replicas. It takes the port to listen on. */
export function documented(language, replicas) {
  const page = readFileSync(new URL('../../docs/deploy.md', import.meta.url), 'utf8');
  const blocks = [...page.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\`$`, 'gm'))];
  const [, config] = blocks.find(([block]) => block.includes(':3001') === replicas.length > 1);
  return (port) =>
    config
      .replace(/127\.0\.0\.1:300(\d)\b/g, (_all, index) => `127.0.0.1:${replicas[index].port}`)
      .replace('listen 80;', `listen 127.0.0.1:${port};`)
      .replace('bind :80', `bind 127.0.0.1:${port}`)
      .replace('shop.example {', `http://127.0.0.1:${port} {`);
}

async function start(name, config, argsOf) {
  const [port, folder] = [await freePort(), tempFolder(name)];
  const file = join(folder, 'config');
  writeFileSync(file, config(port));
  const env = { ...process.env, XDG_CONFIG_HOME: folder, XDG_DATA_HOME: folder };
  const program = startProgram(programPath(name), argsOf(file), { env });
  await waitForPort(port, program);
  return { url: `http://127.0.0.1:${port}/mcp`, program };
}

/** Starts HAProxy for one test. `config(port)` gives its whole config. */
export function startHaproxy(config) {
  return start('haproxy', config, (file) => ['-db', '-f', file]);
}

/** Starts Caddy for one test, on loopback alone. `sites(port)` gives its site blocks. */
export function startCaddy(sites, globalOptions = '') {
  const options = `{\nadmin off\nauto_https off\ndefault_bind 127.0.0.1\n${globalOptions}\n}\n`;
  const args = (file) => ['run', '--adapter', 'caddyfile', '--config', file];
  return start('caddy', (port) => options + sites(port), args);
}
