import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import { roundRobin } from '@mcp-mount/examples/cluster/nginx';
import { backendAt } from '../backend-at.js';
import { EXPRESS, FASTIFY } from '../hosts.js';
import { recordingLogger } from '../logger.js';
import { LEGACY, MODERN } from '../messages.js';
import { startNginx } from '../nginx.js';
import { freePort, startProgram } from '../programs.js';
import { HttpWireClient } from '../wire-client.js';
import { WITH_TASKS, withTaskMethods } from '../task-client.js';
import { createShop } from './shop.js';

export const MAIN = fileURLToPath(new URL('replica-main.js', import.meta.url));
const LOST = (database) => `Lost the connection to ${database}. Requests that need it fail until it is back.`;
const RECOVERED = (database) => `The connection to ${database} is back.`;

export const YES = { action: 'accept', content: { confirm: true } };
export const LIST_CHANGES = ['tools', 'prompts', 'resources'].map(
  (list) => `notifications/${list}/list_changed`,
);

/**
 * A replica in a process of its own. `settings` name its database (`url`, `sentinel` or `seeds`), or else it has the
 * in-memory backend. With `tasks`, it has task tools, and its backend has those options. `nodeArgs` end with the program.
 */
export async function spawnReplica(name, framework, settings, nodeArgs = [MAIN]) {
  const port = await freePort();
  const replica = {
    port,
    url: `http://127.0.0.1:${port}/mcp`,
    async start() {
      const json = JSON.stringify({ replica: name, framework, port, ...settings });
      replica.program = startProgram(process.execPath, [...nodeArgs, json]);
      await replica.program.waitFor(/^listening$/m);
    },
    stop: (signal) => replica.program.stop(signal),
    count: (line) => replica.program.output.split('\n').filter((each) => each === line).length,
  };
  await replica.start();
  return replica;
}

/** Replica A on Fastify and replica B on Express, as processes. */
export function spawnPair(settings) {
  return Promise.all([spawnReplica('A', 'fastify', settings), spawnReplica('B', 'express', settings)]);
}

/** A replica in this process, for a test that kills none. It shares only its database with the others. */
export async function mountReplica(name, backendOptions, serverOptions) {
  const logger = recordingLogger();
  const report = (line) => logger.info({}, line);
  const backend = backendAt(backendOptions);
  const server = createShop({ replica: name, backend, logger, report, ...serverOptions });
  await server.start();
  const site = await (name === 'B' ? EXPRESS : FASTIFY).start({ server });
  return { ...site, logger, count: (line) => logger.lines.filter(({ message }) => message === line).length };
}

export async function mountPair({ url }, serverOptions) {
  return [await mountReplica('A', { url }, serverOptions), await mountReplica('B', { url }, serverOptions)];
}

async function logged(lineFor, replicas) {
  for (const { count } of replicas) {
    await expect.poll(() => count(lineFor('Redis')) + count(lineFor('Postgres'))).toBeGreaterThan(0);
  }
}

/** Waits until each replica has noticed the outage. */
export const lost = (...replicas) => logged(LOST, replicas);

/** Waits until each replica has found its database again. */
export const recovered = (...replicas) => logged(RECOVERED, replicas);

/** nginx in front of the replicas, in plain round robin. */
export async function startBalancer(replicas) {
  const ports = replicas.map(({ port }) => port);
  const { origin, program } = await startNginx((port) => roundRobin(port, ports));
  return { url: `${origin}/mcp`, program };
}

/** A client whose next requests go where `client.on(replica)` says. */
export function connectTo({ url }, era = MODERN) {
  const client = new HttpWireClient(url, { era });
  client.on = (replica) => Object.assign(client, { url: replica.url });
  onTestFinished(() => client.close());
  return client.connect();
}

/** A 2026-07-28 client that takes tasks. */
export function connectForTasks({ url }) {
  const client = new HttpWireClient(url, { capabilities: WITH_TASKS });
  onTestFinished(() => client.close());
  return withTaskMethods(client);
}

/** Opens a stream that hears of every list, and of `book://1` and `book://end`. */
export async function subscribe(place, era) {
  const client = await connectTo(place, era);
  const stream = await client.listen({
    toolsListChanged: true,
    promptsListChanged: true,
    resourcesListChanged: true,
    resourceSubscriptions: ['book://1', 'book://end'],
  });
  return Object.assign(stream, { client });
}

/** A subscriber of each era on each replica. */
export function subscribeEverywhere(replicas) {
  return Promise.all(replicas.flatMap((replica) => [MODERN, LEGACY].map((era) => subscribe(replica, era))));
}

/** What a stream was told before the update of `book://end`: URIs, and the methods of other notices. */
export async function heardBeforeEnd({ inbox }) {
  const heard = [];
  for (;;) {
    const { method, params } = await inbox.take();
    if (params?.uri === 'book://end') return heard;
    heard.push(params?.uri ?? method);
  }
}

/** Waits until a stream from `subscribe` has been told that all it watches may have changed. */
export async function toldToRefetch({ inbox }) {
  for (const method of LIST_CHANGES) await inbox.take(method);
  for (const uri of ['book://1', 'book://end']) await inbox.take(({ params }) => params?.uri === uri);
}

export async function toolNames(client) {
  return (await client.result('tools/list')).tools.map(({ name }) => name);
}

/** Whether a replica lists `sale`, which starts off, and `browse`, which starts on. */
export async function switchesOf(replica) {
  const names = await toolNames(await connectTo(replica));
  return { sale: names.includes('sale'), browse: names.includes('browse') };
}

/** Waits until a replica has had every message published so far, as it does after a change to a session. */
export async function caughtUp(replica) {
  await (await connectTo(replica, LEGACY)).result('logging/setLevel', { level: 'debug' });
}

/** Sends the next round of a 2026-07-28 call, with yes to all that the last one asked. */
export function nextRound(client, name, { requestState, inputRequests }, args = {}) {
  const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, YES]));
  return client.result('tools/call', { name, arguments: args, requestState, inputResponses });
}

/** Which of a debug and an error message reach a legacy client. */
export async function levelsLogged(client) {
  const call = client.send('tools/call', { name: 'log' });
  await call.reply();
  return call.inbox.messages.flatMap(({ params }) => params?.level ?? []);
}
