import {
  LEGACY_VERSIONS,
  Meta,
  MODERN_VERSION,
  type ClientCapabilities,
  type JsonObject,
  type Listener,
} from '#core';
import type { Answerer, Channel } from './channel.js';
import type { CallOptions } from './types.js';

type Notice = Parameters<Listener['deliver']>[0];

/** How a client of one era talks. */
export interface ClientEra {
  open(): Promise<void>;
  request(method: string, params: JsonObject, options?: CallOptions): Promise<JsonObject>;
  /** Whether the channel records this notice by itself. */
  carries(notice: Notice): boolean;
}

export interface ClientFacts {
  readonly protocolVersion: string | undefined;
  readonly capabilities: ClientCapabilities;
  readonly answer: Answerer;
}

const clientInfo = { name: 'mcp-mount-test-client', version: '1.0.0' };

export function clientEra(channel: Channel, facts: ClientFacts): ClientEra {
  const { protocolVersion = MODERN_VERSION } = facts;
  if (protocolVersion === MODERN_VERSION) return modernEra(channel, facts);
  if (LEGACY_VERSIONS.some((each) => each === protocolVersion)) return legacyEra(channel, facts);
  throw new TypeError(`protocolVersion must be one of ${MODERN_VERSION}, ${LEGACY_VERSIONS.join(', ')}.`);
}

function legacyEra(channel: Channel, { protocolVersion, capabilities }: ClientFacts): ClientEra {
  const watched = new Set<unknown>();
  return {
    async open() {
      await channel.request('initialize', { protocolVersion, capabilities, clientInfo });
      channel.send({ method: 'notifications/initialized' });
    },
    async request(method, params, options) {
      const result = await channel.request(method, params, options);
      if (method === 'resources/subscribe') watched.add(params.uri);
      if (method === 'resources/unsubscribe') watched.delete(params.uri);
      return result;
    },
    carries: ({ params }) => params?.uri === undefined || watched.has(params.uri),
  };
}

function modernEra(channel: Channel, { capabilities, answer }: ClientFacts): ClientEra {
  const meta = {
    [Meta.protocolVersion]: MODERN_VERSION,
    [Meta.clientInfo]: clientInfo,
    [Meta.clientCapabilities]: capabilities,
  };

  async function answerAll(questions: unknown): Promise<JsonObject> {
    const entries = Object.entries(questions as Record<string, { method: string; params: JsonObject }>);
    return Object.fromEntries(
      await Promise.all(
        entries.map(async ([key, { method, params }]) => [key, await answer(method, params)]),
      ),
    );
  }

  return {
    async open() {},
    async request(method, params, options) {
      const first = { ...params, _meta: { ...meta, ...(params._meta as JsonObject) } };
      let result = await channel.request(method, first, options);
      while (result.resultType === 'input_required') {
        const inputResponses = await channel.waitFor(answerAll(result.inputRequests), options?.signal);
        const { requestState } = result;
        result = await channel.request(method, { ...first, inputResponses, requestState }, options);
      }
      return result;
    },
    carries: () => false,
  };
}
