import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort, programPath, startProgram, tempFolder, waitForPort } from './programs.js';

/** Starts nginx for one test. `httpBlock(port)` gives what goes inside `http { }`. */
export async function startNginx(httpBlock, port) {
  port ??= await freePort();
  const folder = tempFolder('nginx');
  const tempPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  const config = `
    daemon off; master_process off; pid nginx.pid; error_log stderr;
    events {}
    http { access_log off; ${tempPaths.join(' ')}\n${httpBlock(port)} }`;
  writeFileSync(join(folder, 'nginx.conf'), config);

  const program = startProgram(programPath('nginx'), ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr']);
  await waitForPort(port, program);
  return { port, origin: `http://127.0.0.1:${port}`, program };
}
