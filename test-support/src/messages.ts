export const MODERN = '2026-07-28';
export const LEGACY = '2025-11-25';
export const ERAS = [MODERN, LEGACY];
export const SUBSCRIPTION_ID = 'io.modelcontextprotocol/subscriptionId';
export const CLIENT_INFO = { name: 'wire-client', version: '1.0.0' };
export const CAPABILITIES = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };

export const isReply = (message) => message.method === undefined;
export const textOf = (result) => result.content.map((block) => block.text).join('');

/** A 2026-07-28 request. */
export function modernRequest(id, method, params = {}, capabilities = CAPABILITIES) {
  const _meta = {
    'io.modelcontextprotocol/protocolVersion': MODERN,
    'io.modelcontextprotocol/clientInfo': CLIENT_INFO,
    'io.modelcontextprotocol/clientCapabilities': capabilities,
    ...params._meta,
  };
  return { jsonrpc: '2.0', id, method, params: { ...params, _meta } };
}

/** The headers that mirror a 2026-07-28 request. */
export function mirroredHeaders({ method, params }) {
  const name = params?.name ?? params?.uri ?? params?.taskId;
  const headers = { 'mcp-protocol-version': MODERN, 'mcp-method': method };
  if (typeof name === 'string') {
    headers['mcp-name'] = /^[!-~]+$/.test(name) ? name : `=?base64?${Buffer.from(name).toString('base64')}?=`;
  }
  return headers;
}

/** For a tool that answers with JSON text. */
export const jsonOf = (result) => JSON.parse(textOf(result));

/** A result without the members that 2026-07-28 adds to all of its kind. */
export function unstamped({ resultType: _type, ttlMs: _ttl, cacheScope: _scope, _meta, ...members }) {
  return members;
}
