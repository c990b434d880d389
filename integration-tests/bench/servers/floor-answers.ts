import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import { z } from 'zod';
import type { Setup } from './types.js';
import * as shop from './workload.js';

/** A request, taken on trust. */
export interface Message {
  id: number;
  method: string;
  params: {
    name: string;
    arguments: unknown;
    requestState?: string;
    inputResponses: Record<string, { content: unknown }>;
    notifications: { resourceSubscriptions: string[] };
    _meta: { progressToken: string };
  };
}

type Tools = Map<string, shop.SearchTool>;

const _meta = { 'io.modelcontextprotocol/serverInfo': shop.IDENTITY };
const KEY = randomBytes(32);

export function textReply(id: number, text: string): object {
  return { jsonrpc: '2.0', id, result: { resultType: 'complete', content: [{ type: 'text', text }], _meta } };
}

function seal(text: string): string {
  const iv = randomBytes(12);
  const cipher = createCipheriv('aes-256-gcm', KEY, iv);
  return Buffer.concat([iv, cipher.update(text), cipher.final(), cipher.getAuthTag()]).toString('base64url');
}

function open(token: string): string {
  const bytes = Buffer.from(token, 'base64url');
  const decipher = createDecipheriv('aes-256-gcm', KEY, bytes.subarray(0, 12)).setAuthTag(
    bytes.subarray(-16),
  );
  return Buffer.concat([decipher.update(bytes.subarray(12, -16)), decipher.final()]).toString();
}

/** Asks in the first round. The state that the client carries is sealed, or it could not be trusted. */
function order({ id, params }: Message): object {
  const { titles } = shop.orderInput.parse(params.arguments);
  const state = titles.join();
  if (params.requestState !== undefined && open(params.requestState) === state) {
    const answers = titles.map((title) => shop.confirmation.parse(params.inputResponses[title]!.content));
    return textReply(id, shop.order(answers.map(({ confirm }) => confirm)));
  }
  const inputRequests: Record<string, object> = {};
  for (const title of titles) {
    const question = { mode: 'form', message: `Order ${title}?`, requestedSchema: shop.CONFIRMATION_FORM };
    inputRequests[title] = { method: 'elicitation/create', params: question };
  }
  const result = { resultType: 'input_required', inputRequests, requestState: seal(state), _meta };
  return { jsonrpc: '2.0', id, result };
}

function jsonSchemaOf(input: z.ZodType): object {
  const { $schema: _dialect, ...schema } = z.toJSONSchema(input, { io: 'input' });
  return schema;
}

/** The floor's replies that are plain JSON. */
export class FloorAnswers {
  readonly #tools: Tools;
  readonly #byTenant = new Map<string, Tools>();
  readonly #keepsListText: boolean;
  #list: object | undefined;
  #listText: string | undefined;

  constructor(setup: Setup) {
    this.#tools = new Map(shop.searchTools(setup).map((tool) => [tool.name, tool]));
    this.#keepsListText = setup.keepsListText ?? false;
  }

  /** Gives a value for the host to serialise, or JSON text. */
  to(message: Message, tenant?: string): object | string {
    const { id, method, params } = message;
    if (method === 'tools/list') return this.#listReply(id);
    if (params.name === 'order') return order(message);
    const tools = tenant === undefined ? this.#tools : (this.#byTenant.get(tenant) ?? this.#load(tenant));
    return textReply(id, shop.search(tools.get(params.name)!.input.parse(params.arguments)));
  }

  #load(tenant: string): Tools {
    const tools = new Map([...this.#tools].map(([name, tool]) => [name, { ...tool }]));
    this.#byTenant.set(tenant, tools);
    return tools;
  }

  #listReply(id: number): object | string {
    this.#list ??= this.#buildList();
    if (!this.#keepsListText) return { jsonrpc: '2.0', id, result: this.#list };
    this.#listText ??= JSON.stringify(this.#list);
    return `{"jsonrpc":"2.0","id":${id},"result":${this.#listText}}`;
  }

  #buildList(): object {
    const others = [
      { name: 'scan', input: shop.scanInput },
      { name: 'order', input: shop.orderInput },
    ];
    const tools = [...this.#tools.values(), ...others].map(({ input, ...tool }) => ({
      ...tool,
      inputSchema: jsonSchemaOf(input),
    }));
    return { resultType: 'complete', tools, ttlMs: 0, cacheScope: 'private', _meta };
  }
}
