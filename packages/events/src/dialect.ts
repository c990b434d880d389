import { McpError, type JsonObject, type Peer } from '#core';

export const EXTENSION_ID = 'io.modelcontextprotocol/events';

/** The specification's, or that of the earlier draft which ChatGPT follows. */
export type Dialect = 'specification' | 'chatgpt';

const CODES = {
  notFound: { specification: -32023, chatgpt: -32011 },
  forbidden: { specification: -32024, chatgpt: -32012 },
  exhausted: { specification: -32025, chatgpt: -32013 },
  unsupported: { specification: -32026, chatgpt: -32014 },
  callback: { specification: -32027, chatgpt: -32015 },
};

type ErrorKind = 'notFound' | 'forbidden' | 'exhausted' | 'unsupported' | 'callback';

export function dialectOf({ hasSession, capabilities }: Peer): Dialect {
  return !hasSession && capabilities.extensions?.[EXTENSION_ID] ? 'specification' : 'chatgpt';
}

export function eventsError(dialect: Dialect, kind: ErrorKind, message: string, data?: JsonObject): McpError {
  return new McpError(CODES[kind][dialect], message, data);
}

/** An error as a `terminated` message carries it. Only the specification has those. */
export function termination(kind: ErrorKind, message: string, data: JsonObject): JsonObject {
  return { code: CODES[kind].specification, message, data };
}

export const ACCESS_REVOKED: JsonObject = termination(
  'forbidden',
  'The subscriber no longer has access to this event.',
  { reason: 'Access revoked' },
);
