import {
  isObject,
  runtimeOf,
  toAuth,
  type JsonObject,
  type ListedTool,
  type Listener,
  type McpServer,
} from '#core';
import { Channel, later, type Answerer } from './channel.js';
import { clientEra } from './eras.js';
import type { CallOptions, ElicitQuestion, TestClient, TestClientOptions } from './types.js';

export type { TestClient, TestClientOptions } from './types.js';

function answerWith(onElicit: TestClientOptions['onElicit']): Answerer {
  return async (method, params) => {
    if (!onElicit || method !== 'elicitation/create') {
      throw new Error(
        `The server asked for ${method}. A test client answers only elicitation, with onElicit.`,
      );
    }
    // Before 2025-11-25 there are only forms, and no `mode`.
    const answer = await onElicit({ mode: 'form', ...params } as ElicitQuestion);
    // `data` is what the handler reads, so it is an easy slip here.
    if (isObject(answer) && !('data' in answer)) return answer;
    throw new TypeError(
      "onElicit must give { action: 'accept', content } or { action: 'decline' | 'cancel' }.",
    );
  };
}

/** Connects a client to the server's real dispatcher, in this process and with no port. It is a mount. */
export async function createTestClient(
  server: McpServer,
  options: TestClientOptions = {},
): Promise<TestClient> {
  const { protocolVersion, auth, onElicit, extensions } = options;
  const answer = answerWith(onElicit);
  const channel = new Channel(server, options, answer);
  const capabilities = {
    ...(onElicit && { elicitation: { form: {}, url: {} } }),
    ...(extensions && { extensions }),
  };
  const era = clientEra(channel, { protocolVersion, capabilities, answer });

  const { wildcardListeners } = runtimeOf(server).hub;
  const listener: Listener = {
    auth: auth ? toAuth(auth) : null,
    headers: options.headers ? Object.fromEntries(new Headers(options.headers)) : null,
    request: null,
    deliver(notice) {
      // As late as the channel's own notices, so that the two keep their order.
      if (!era.carries(notice)) later(() => channel.record(notice));
    },
  };

  await channel.start();
  try {
    await era.open();
  } catch (error) {
    await channel.close();
    throw error;
  }
  wildcardListeners.add(listener);

  const request = <Result>(method: string, params: JsonObject = {}, call?: CallOptions): Promise<Result> =>
    era.request(method, params, call) as Promise<Result>;

  async function listTools(cursor?: string): Promise<{ tools: ListedTool[] }> {
    const page = await request<{ tools: ListedTool[]; nextCursor?: string }>('tools/list', { cursor });
    if (page.nextCursor === undefined) return page;
    const rest = await listTools(page.nextCursor);
    return { ...rest, tools: [...page.tools, ...rest.tools] };
  }

  return {
    notifications: channel.notifications,
    callTool: (name, args = {}, call) => request('tools/call', { name, arguments: args }, call),
    listTools: () => listTools(),
    readResource: (uri) => request('resources/read', { uri }),
    getPrompt: (name, args = {}) => request('prompts/get', { name, arguments: args }),
    request,
    close() {
      wildcardListeners.delete(listener);
      return channel.close();
    },
  };
}
