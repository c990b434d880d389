// Reads what the requests about one event have in common.
import {
  invalidParams,
  objectParam,
  quote,
  stringParam,
  type Auth,
  type Call,
  type JsonObject,
  type Logger,
} from '#core';
import { eventsError, type Dialect } from './dialect.js';
import type { EventType } from './event-type.js';
import { MAX_ARGUMENTS_LENGTH } from './limits.js';
import { decodeCursor, type Cursor } from './log/cursor.js';
import { logsOf } from './log/format.js';

export type EventTypes = ReadonlyMap<string, EventType>;

/** A caller who may have an event, and what they want of it. */
export interface Subscriber {
  readonly type: EventType;
  readonly auth: Auth | null;
  /** Parsed by the event's `input`. */
  readonly args: unknown;
  readonly logs: readonly string[];
}

export interface EventRequest {
  readonly subscriber: Subscriber;
  readonly cursor: Cursor | undefined;
  readonly maxAgeMs: number | undefined;
}

const NAME_HEADER = [{ header: 'mcp-name', path: ['name'] }];

/** Absent and `null` both give `undefined`. */
export function numberParam(params: JsonObject, name: string, least: number): number | undefined {
  const value = params[name] ?? undefined;
  if (value === undefined || (Number.isInteger(value) && (value as number) >= least)) return value as number;
  throw invalidParams(`"${name}" must be a whole number of at least ${least}, but is ${quote(value)}.`);
}

/** Gives the event that a request names, if its caller can see it, and checks the headers that mirror the request. */
export function findType(types: EventTypes, call: Call, dialect: Dialect): EventType | undefined {
  const { request, exchange, peer } = call;
  const named = types.get(stringParam(request.params, 'name'));
  const type = named?.isVisibleTo(call.auth) ? named : undefined;
  // ChatGPT's draft has no such headers, so there only those that are sent have to agree.
  const isDue = ({ header }: { header: string }): boolean =>
    dialect === 'specification' || exchange.headers?.[header] !== undefined;
  peer.checkMirrors?.(NAME_HEADER.filter(isDue), request.params, exchange);
  if (type) peer.checkMirrors?.(type.input.mirrors.filter(isDue), argumentsOf(call), exchange);
  return type;
}

export function argumentsOf({ request }: Call): JsonObject {
  const args = objectParam(request.params, 'arguments');
  if (JSON.stringify(args).length <= MAX_ARGUMENTS_LENGTH) return args;
  throw invalidParams(
    `"arguments" is longer than the limit of ${MAX_ARGUMENTS_LENGTH} characters. Send less.`,
  );
}

/** Throws unless the caller may subscribe to the event, and with these arguments. */
export async function readRequest(types: EventTypes, call: Call, dialect: Dialect): Promise<EventRequest> {
  const { auth } = call;
  const { params } = call.request;
  const type = findType(types, call, dialect);
  if (!type) {
    const message = `There is no event ${quote(params.name)}. events/list names those that there are.`;
    throw eventsError(dialect, 'notFound', message, { kind: 'event' });
  }
  if (!type.allows(auth)) {
    const message = `${type.label} needs the scopes "${type.scopes.join(' ')}". Get a token that has them.`;
    throw eventsError(dialect, 'forbidden', message);
  }
  const checked = await type.parseArguments(argumentsOf(call), auth);
  if (checked.problem !== undefined)
    throw invalidParams(`${type.label}: invalid arguments. ${checked.problem}`);
  return {
    subscriber: { type, auth, args: checked.value, logs: logsOf(type.name, auth) },
    cursor: params.cursor == null ? undefined : decodeCursor(params.cursor),
    maxAgeMs: numberParam(params, 'maxAgeMs', 0),
  };
}

/** For a poll or a stream, which goes on without the event and says `truncated`. */
export function reportFailedMatch(log: Logger, { name }: EventType, err: unknown): void {
  log.error({ err, event: name }, "An event's match or visible failed, so a subscriber was told of a gap.");
}
