import assert from 'node:assert/strict';
import { modernRequest, post, type Headers } from '../harness/messages.js';
import type { Rig } from '../harness/rig.js';
import { withIssuer } from './bearer.js';
import type { Prepare } from './loads.js';
import { httpEntrant } from './requests.js';
import { takeTurns, type Figures } from './turns.js';

const PATH = '/orders/7?currency=EUR';
const MARKER = '{"id":7,"tenant":"acme","state":"shipped","currency":"EUR","lines":[{';

function overRest(headers: Headers): Prepare {
  return async (port) => {
    const url = `http://127.0.0.1:${port}${PATH}`;
    assert.equal((await fetch(url)).ok, false, 'The route answers without a token.');
    const text = await (await fetch(url, { headers })).text();
    assert.ok(text.startsWith(MARKER), text);
    return { path: PATH, request: { headers }, marker: MARKER, replyBytes: Buffer.byteLength(text) };
  };
}

function asTool(headers: Headers): Prepare {
  const params = { name: 'get_order', arguments: { id: 7, currency: 'EUR' } };
  return async (port) => {
    assert.equal((await post(port, modernRequest('tools/call', params))).status, 401);
    const request = modernRequest('tools/call', params, headers);
    const { text } = await post(port, request);
    assert.ok(text.includes(`"structuredContent":${MARKER}`), text);
    return { request, marker: MARKER, replyBytes: Buffer.byteLength(text) };
  };
}

/** CPU time for a tenant's route tool with `rateLimit`, `onCall` and `resultPages`. The floor is that route over HTTP. */
export function measureProduction(rig: Rig): Promise<Figures> {
  return withIssuer(10, async (issuer, _search, token) => {
    const setup = { host: 'fastify', tools: 1, issuer, isProduction: true } as const;
    const headers = { authorization: `Bearer ${token}` };
    const entrants = await Promise.all([
      httpEntrant(rig, { ...setup, library: 'floor' }, overRest(headers)),
      httpEntrant(rig, { ...setup, library: 'ours' }, asTool(headers)),
    ]);
    return takeTurns(entrants, rig.settings.rounds);
  });
}
