// What the two kinds of request state have in common: that of a paused call, and that of one which replays.
import type { Call } from '../../call/call.js';
import { callerKey } from '../../protocol/auth.js';
import type { RpcRequest } from '../../protocol/envelope.js';
import { invalidParams, type McpError } from '../../protocol/errors.js';
import { digest } from '../../support/digest.js';
import { isObject, quote, type JsonObject } from '../../support/json.js';

/** How long a retry that is sent again gets the same reply. */
export const REPEAT_MS = 60_000;

export type Answers = Readonly<Record<string, JsonObject>>;

/** Who may use a state, and for what. */
export interface Binding {
  readonly caller: string;
  /** The method, its target and its arguments: their digest, or for a paused call perhaps their JSON. */
  readonly request: string;
}

/** Up to this length, comparing a request's JSON costs less than two digests of it. */
const LONGEST_JSON = 256;

function identityOf({ method, params }: RpcRequest): unknown[] {
  return [method, params.name ?? null, params.uri ?? null, params.arguments ?? {}];
}

export function bindingOf({ auth, request }: Call): Binding {
  return { caller: callerKey(auth), request: digest(identityOf(request)) };
}

export function pausedBindingOf(call: Call): Binding {
  const json = JSON.stringify(identityOf(call.request));
  return json.length > LONGEST_JSON ? bindingOf(call) : { caller: callerKey(call.auth), request: json };
}

/** The order of the arguments' keys does not matter. */
export function checkBinding(bound: Binding, given: Binding): void {
  if (bound.caller !== given.caller) throw refused('belongs to another caller');
  if (bound.request === given.request) return;
  const digestOf = ({ request }: Binding): string =>
    request.startsWith('[') ? digest(JSON.parse(request)) : request;
  if (digestOf(bound) !== digestOf(given)) throw refused('belongs to another request, or to other arguments');
}

export function refused(reason: string): McpError {
  return invalidParams(`The requestState ${reason}. Send the request again without it to start over.`);
}

/** For a state whose call may have done its work. */
export function spent(reason: string): McpError {
  return invalidParams(
    `The requestState has expired: ${reason}. The call may have done part or all of its work, ` +
      'so check its effects before you start over without the state.',
  );
}

export function readAnswers({ inputResponses }: JsonObject): Answers {
  const answers = inputResponses ?? {};
  if (!isObject(answers)) throw invalidParams('"inputResponses" must be an object of answers by key.');
  for (const key in answers) {
    if (!isObject(answers[key]))
      throw invalidParams(`The answer ${quote(key)} in "inputResponses" must be an object.`);
  }
  return answers as Answers;
}
