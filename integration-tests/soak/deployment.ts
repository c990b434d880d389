import { writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';
import { nginxConfig, roundRobin } from '../../examples/cluster/nginx.js';
import type { Database } from './address.js';
import { Program, steadyPort } from './program.js';
import type { ReplicaSettings } from './replica.js';

const NODE_ARGS = ['--expose-gc', '--max-old-space-size=256'];

export interface Replica {
  readonly name: string;
  readonly program: Program;
  start(): Promise<void>;
}

export interface Deployment {
  readonly url: string;
  readonly database: Database;
  readonly replicas: readonly Replica[];
}

/** Replicas run as plain JavaScript, since a TypeScript loader would be most of the time that a restart takes. */
async function buildReplica(): Promise<string> {
  const [input, file] = ['replica.ts', 'dist/replica.js'].map((path) =>
    fileURLToPath(new URL(path, import.meta.url)),
  );
  await build({
    input,
    platform: 'node',
    external: (id) => !id.startsWith('.') && !isAbsolute(id),
    output: { file },
  });
  return file!;
}

/** The database, a Fastify replica, an Express replica, and nginx with the config that the docs give. */
export async function deploy(
  database: Database,
  folder: string,
  diary: string,
  receiver: string,
  onFault: (fault: string) => void,
): Promise<Deployment> {
  await database.start(folder, onFault);

  const main = await buildReplica();
  const ports: number[] = [];
  const replicas: Replica[] = [];
  for (const framework of ['fastify', 'express'] as const) {
    const settings: ReplicaSettings = {
      framework,
      port: await steadyPort(),
      url: database.url,
      diary,
      receiver,
    };
    const program = new Program(framework, /Ready to accept/, onFault);
    const start = (): Promise<void> =>
      program.start(process.execPath, [...NODE_ARGS, main, JSON.stringify(settings)]);
    await start();
    ports.push(settings.port);
    replicas.push({ name: framework, program, start });
  }

  const port = await steadyPort();
  // At the level `notice`, nginx logs its version once it listens.
  const config = nginxConfig(roundRobin(port, ports)).replace('error_log stderr', 'error_log stderr notice');
  writeFileSync(join(folder, 'nginx.conf'), config);
  await new Program('nginx', /nginx\/\d/, onFault).start('nginx', [
    '-p',
    folder,
    '-c',
    'nginx.conf',
    '-e',
    'stderr',
  ]);
  return { url: `http://127.0.0.1:${port}/mcp`, database, replicas };
}
