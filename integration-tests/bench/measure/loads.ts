import assert from 'node:assert/strict';
import { FIRST_ID, legacyRequest, modernRequest, post } from '../harness/messages.js';
import type { Headers, Received, Request } from '../harness/messages.js';
import type { Load } from '../harness/wrk.js';
import { TENANT_HEADER } from '../servers/workload.js';

/** Sends its request once and checks the reply in full. The load's replies must then be like that one. */
export type Prepare = (port: number) => Promise<Load>;

export const FOUND = "Found 3 books matching 'dune'.";

export function searchParams(genres = 10): { name: string; arguments: object } {
  const args = { query: 'dune', limit: 3, genres: Array.from({ length: genres }, (_, n) => `genre ${n}`) };
  return { name: 'search_7', arguments: args };
}

async function tried(
  port: number,
  request: Request,
  marker: string,
  check: (result: Received['result'], notifications: Received[]) => void,
): Promise<Load> {
  const { status, text, messages } = await post(port, request);
  assert.equal(status, 200, text);
  const reply = messages.pop();
  assert.equal(reply?.id, FIRST_ID, text);
  assert.ok(text.includes(marker), text);
  check(reply.result, messages);
  return { request, marker, replyBytes: Buffer.byteLength(text) };
}

function called(port: number, request: Request, text: string, progress: number[] = []): Promise<Load> {
  return tried(port, request, text, (result, notifications) => {
    assert.deepEqual(result?.content, [{ type: 'text', text }]);
    assert.deepEqual(
      notifications.map(({ params }) => params?.progress),
      progress,
    );
  });
}

export function search({ genres, headers }: { genres?: number; headers?: Headers } = {}): Prepare {
  return (port) => called(port, modernRequest('tools/call', searchParams(genres), headers), FOUND);
}

export function smallestSearch(): Prepare {
  const params = { ...searchParams(), arguments: { query: 'dune' } };
  return (port) => called(port, modernRequest('tools/call', params), FOUND);
}

/** Calls once as each tenant, so that the load finds the tools of all of them loaded. */
export function tenantSearch(count: number): Prepare {
  const searchAs = (tenant: number) => search({ headers: { [TENANT_HEADER]: `tenant-${tenant}` } });
  return async (port) => {
    for (let tenant = 1; tenant < count; tenant++) await searchAs(tenant)(port);
    return { ...(await searchAs(0)(port)), tenants: { first: 0, count } };
  };
}

export function legacySearch(genres: number): Prepare {
  return async (port) => called(port, await legacyRequest(port, 'tools/call', searchParams(genres)), FOUND);
}

export function list(tools: number): Prepare {
  return (port) =>
    tried(port, modernRequest('tools/list', {}), '"name":"order"', (result) =>
      assert.equal(new Set(result?.tools?.map(({ name }) => name)).size, tools),
    );
}

export function scan(shelves: number): Prepare {
  const params = { name: 'scan', arguments: { shelves }, _meta: { progressToken: 'scan' } };
  const progress = Array.from({ length: shelves }, (_, index) => index + 1);
  return (port) => called(port, modernRequest('tools/call', params), 'Scanned.', progress);
}

/** Asks `questions` questions in its first round. */
export function order(questions: number): Prepare {
  const titles = Array.from({ length: questions }, (_, index) => `Dune-${index + 1}`);
  const params = { name: 'order', arguments: { titles } };
  const accepted = { action: 'accept', content: { confirm: true } };
  const inputResponses = Object.fromEntries(titles.map((title) => [title, accepted]));
  const request = modernRequest('tools/call', params);
  const answer = (requestState: string | undefined): Request =>
    modernRequest('tools/call', { ...params, inputResponses, requestState });

  return async (port) => {
    let state: string | undefined;
    await tried(port, request, 'Order Dune-1?', (result) => {
      assert.deepEqual(Object.keys(result?.inputRequests ?? {}), titles);
      assert.ok((state = result?.requestState));
    });
    return { ...(await called(port, answer(state), 'Ordered.')), request, secondRound: answer('STATE') };
  };
}
