import { once } from 'node:events';
import { connect } from 'node:net';
import { expect } from 'vitest';
import { whenFinished } from './cleanup.js';
import { fetchHttp, JSON_HEADERS } from './http.js';
import { mirroredHeaders, modernRequest, textOf } from './messages.js';

export const SERVER = new URL('deploy-server.ts', import.meta.url);
export const PROGRESS = 'notifications/progress';
export const TOOLS_CHANGED = 'notifications/tools/list_changed';

export const withProgress = (name, args = {}) => ({ name, arguments: args, _meta: { progressToken: name } });

/** The body and headers of a 2026-07-28 request. */
export function modern(method, params, headers) {
  const body = modernRequest(1, method, params);
  return { body, headers: { ...JSON_HEADERS, ...mirroredHeaders(body), ...headers } };
}

export const echo = (url, headers, args = {}) =>
  fetchHttp(url, modern('tools/call', { name: 'echo', arguments: args }, headers));

let serial = 0;

/** The handler takes each step only once the client has seen the last, so any buffering is a hang. */
export async function expectStepByStep(client, { gates }) {
  const key = `steps-${serial++}`;
  const call = client.send('tools/call', withProgress('steps', { key }));
  for (const step of [1, 2, 3]) {
    expect((await call.inbox.take(PROGRESS)).params.progress).toBe(step);
    gates.open(`${key} ${step}`);
  }
  expect(textOf((await call.reply()).result)).toBe('done');
  await call.inbox.closed();
  return call.response;
}

export async function expectNoticeByNotice(client, server) {
  const stream = await client.listen({ toolsListChanged: true });
  for (let round = 0; round < 3; round++) {
    await server.notifyToolsChanged();
    expect((await stream.inbox.take()).method).toBe(TOOLS_CHANGED);
  }
  return stream.response;
}

/** A request as it travels in HTTP/1.1. */
export function onTheWire({ body, headers }) {
  const json = JSON.stringify(body);
  const all = { host: 'localhost', 'content-length': Buffer.byteLength(json), ...headers };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${String(value)}\r\n`);
  return `POST /mcp HTTP/1.1\r\n${lines.join('')}\r\n${json}`;
}

/** A connection that reads nothing until its test says so. */
export async function openSocket(port) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  whenFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket;
}
