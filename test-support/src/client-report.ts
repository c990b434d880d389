import { CLIENT_INFO, LEGACY } from './messages.js';
import { HttpWireClient } from './wire-client.js';

export const UI = { 'io.modelcontextprotocol/ui': { mimeTypes: ['text/html;profile=mcp-app'] } };

/** More than a session id holds. */
export const EDITOR = {
  clientInfo: { name: 'Visual Studio Code - Insiders', version: '1.110.0-insider' },
  capabilities: {
    roots: { listChanged: true },
    sampling: {},
    elicitation: { form: {}, url: {} },
    tasks: {
      list: {},
      cancel: {},
      requests: { sampling: { createMessage: {} }, elicitation: { create: {} } },
    },
    extensions: UI,
  },
};

/** Adds the tool `me`, which logs at info level and gives what the session knows of its client. */
export function reportClient(mcp) {
  mcp.tool('me', {}, async (_args, { session }) => {
    await session.sendLogMessage('info', 'Looking.');
    return JSON.stringify({ clientInfo: session.clientInfo, capabilities: session.clientCapabilities });
  });
  return mcp;
}

/** Starts a session with these parameters. */
export async function initialize({ url }, params) {
  const client = new HttpWireClient(url, { era: LEGACY });
  await client.result('initialize', { protocolVersion: LEGACY, clientInfo: CLIENT_INFO, ...params });
  return client;
}
