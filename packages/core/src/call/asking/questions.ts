import { readBlock } from '../../protocol/content.js';
import { ErrorCode, McpError, UsageError } from '../../protocol/errors.js';
import type {
  CreateMessageParams,
  CreateMessageResult,
  ElicitResult,
  ElicitUrlResult,
  InputRequest,
  ListRootsResult,
} from '../../protocol/input-types.js';
import type { ClientCapabilities } from '../../protocol/types.js';
import { prepareForm, type FormSchema } from '../../schema/form.js';
import type { Checked, Schema, Sender } from '../../schema/types.js';
import { isObject, quote, type JsonObject } from '../../support/json.js';
import { andThen, type MaybePromise } from '../../support/maybe-promise.js';
import { sizeOf } from '../../support/size-of.js';
import type { ClientResponse } from './journal.js';

/** Options that every question takes. */
export interface AskOptions {
  /** The question's key on the wire. Default: a digest of the question and its occurrence. */
  key?: string;
}

/** Options of `ctx.elicitUrl`. */
export interface ElicitUrlOptions extends AskOptions {
  /** Names the visit, so that `notifyElicitComplete` can tell a legacy client when it is over. */
  elicitationId?: string;
}

/** What the client is sent. */
export interface OpenQuestion {
  readonly request: InputRequest;
  /** The id that the handler chose for a URL question. */
  readonly elicitationId?: string | undefined;
}

export interface Question<T> extends OpenQuestion {
  readonly key: string | undefined;
  /** Whether only an answer to the question as it was sent counts, and none that comes unasked. */
  readonly needsState?: boolean;
  readonly needs: ClientCapabilities;
  /** A problem means that the user should try again. A reply that breaks the protocol throws. */
  read(result: JsonObject): MaybePromise<Checked<T>>;
}

export function formQuestion(
  message: string,
  schema: Schema,
  sender: Sender,
  options?: AskOptions,
): Question<ElicitResult<unknown>> {
  checkMessage('ctx.elicit', message);
  const form = formOf(schema);
  return {
    key: options?.key,
    request: { method: 'elicitation/create', params: { mode: 'form', message, requestedSchema: form.json } },
    needs: { elicitation: { form: {} } },
    read(result) {
      const action = readAction(result);
      if (action !== 'accept') return { value: { action } };
      return andThen(form.check(readContent(result), sender), (checked) =>
        checked.problem === undefined ? { value: { action, data: checked.value } } : checked,
      );
    },
  };
}

/** A form with no fields. It gives whether the user accepted. */
export function confirmQuestion(message: string): Question<boolean> {
  const requestedSchema = { type: 'object', properties: {} };
  return {
    key: undefined,
    needsState: true,
    request: { method: 'elicitation/create', params: { mode: 'form', message, requestedSchema } },
    needs: { elicitation: { form: {} } },
    read: (result) => ({ value: readAction(result) === 'accept' }),
  };
}

export function urlQuestion(
  message: string,
  url: string | URL,
  options?: ElicitUrlOptions,
): Question<ElicitUrlResult> {
  checkMessage('ctx.elicitUrl', message);
  if (!URL.canParse(String(url))) throw new UsageError('ctx.elicitUrl needs an absolute URL.');
  return {
    key: options?.key,
    elicitationId: options?.elicitationId,
    request: { method: 'elicitation/create', params: { mode: 'url', message, url: toUri(url) } },
    needs: { elicitation: { url: {} } },
    read: (result) => ({ value: { action: readAction(result) } }),
  };
}

/** `URL` leaves some characters as they are that RFC 3986 forbids, and strict clients refuse those. */
function toUri(url: string | URL): string {
  return new URL(url).href.replace(/[ "<>\\^`{|}]|%(?![\da-f]{2})/gi, encodeURIComponent);
}

export function samplingQuestion(
  params: CreateMessageParams,
  { sampling }: ClientCapabilities,
  options?: AskOptions,
): Question<CreateMessageResult> {
  checkToolUses(params.messages);
  const sent = JSON.parse(
    JSON.stringify({ ...params, messages: params.messages.map(withBase64) }),
  ) as JsonObject;
  // The specification lets a server send includeContext only to a client that declares sampling.context.
  if (!sampling?.context && params.includeContext !== 'none') delete sent.includeContext;
  return {
    key: options?.key,
    request: { method: 'sampling/createMessage', params: sent },
    needs: { sampling: params.tools || params.toolChoice ? { tools: {} } : {} },
    read: readSample,
  };
}

/** Models refuse a conversation unless the next message has a result for each `tool_use`, and nothing else. */
function checkToolUses(messages: CreateMessageParams['messages']): void {
  let uses: string[] = [];
  for (const { role, content } of [...messages, { role: 'user', content: [] }]) {
    const blocks = [content].flat();
    const results = blocks.flatMap((block) => (block.type === 'tool_result' ? block.toolUseId : []));
    const unmatched = uses.find((id) => !results.includes(id)) ?? results.find((id) => !uses.includes(id));
    const isMixed = results.length > 0 && (role !== 'user' || results.length < blocks.length);
    if (unmatched !== undefined || isMixed) {
      throw new UsageError(
        `createMessage: the tool use ${quote(unmatched ?? results[0])} is not paired with its result. Follow each ` +
          'message that has tool_use blocks with a user message that has a tool_result for each, and nothing else.',
      );
    }
    uses = blocks.flatMap((block) => (block.type === 'tool_use' ? block.id : []));
  }
}

/** An image or audio block may hold bytes or a `data:` URL, as it may in a tool's result. */
function withBase64(message: CreateMessageParams['messages'][number]): JsonObject {
  const mend = (block: unknown): unknown =>
    isObject(block) && 'data' in block ? (readBlock(block, 'createMessage') ?? block) : block;
  const { content } = message;
  return { ...message, content: Array.isArray(content) ? content.map(mend) : mend(content) };
}

export function rootsQuestion(options?: AskOptions): Question<ListRootsResult> {
  return {
    key: options?.key,
    request: { method: 'roots/list', params: {} },
    needs: { roots: {} },
    read: readRoots,
  };
}

/** What a library's schema takes for one field. A form that is written inline has a new schema in each call. */
const FIELD_BYTES = 4096;

/** What a question holds while it waits. */
export function bytesOfQuestion({ request: { params } }: OpenQuestion): number {
  const fields = isObject(params.requestedSchema) ? params.requestedSchema.properties : undefined;
  return sizeOf(params) + (isObject(fields) ? Object.keys(fields).length * FIELD_BYTES : 0);
}

export function readReply<T>(question: Question<T>, reply: ClientResponse): MaybePromise<Checked<T>> {
  if ('result' in reply) return question.read(reply.result);
  const reason = `The client could not answer ${question.request.method}: ${reply.failure}`;
  throw new McpError(ErrorCode.InternalError, reason);
}

/** Tells the user why the form has come back. */
export function withProblem({ request: { method, params } }: OpenQuestion, problem: string): OpenQuestion {
  const message = `${String(params.message)}\n\nThe last answer was not accepted. ${problem}`;
  return { request: { method, params: { ...params, message } } };
}

/** Throws or rejects if an answer breaks the protocol, for a caller that can refuse it before a handler reads it. */
export function checkAnswer({ method, params }: InputRequest, result: JsonObject): Promise<unknown> | void {
  if (method === 'sampling/createMessage') return readSample(result);
  if (method === 'roots/list') readRoots(result);
  else if (readAction(result) === 'accept' && params.mode === 'form') readContent(result);
}

function checkMessage(caller: string, message: unknown): void {
  if (typeof message === 'string') return;
  throw new UsageError(`${caller} takes the message for the user first, as a string.`);
}

/** A tool's schemas are refused at registration, but a form's only in a call, whose reply should say why. */
function formOf(schema: Schema): FormSchema {
  try {
    return prepareForm(schema);
  } catch (cause) {
    throw new UsageError((cause as Error).message, { cause });
  }
}

/** An answer that breaks the protocol. It does not count, so the client may send another. */
export class MalformedAnswer extends McpError {}

function malformed(method: string, reason: string): McpError {
  return new MalformedAnswer(ErrorCode.InvalidParams, `The answer to ${method} is malformed: ${reason}.`);
}

function readAction({ action }: JsonObject): ElicitUrlResult['action'] {
  if (action === 'accept' || action === 'decline' || action === 'cancel') return action;
  throw malformed('elicitation/create', `"action" is ${quote(action)}, not accept, decline or cancel`);
}

function readContent(result: JsonObject): JsonObject {
  const content = result.content ?? {};
  if (isObject(content)) return content;
  throw malformed('elicitation/create', '"content" must be an object');
}

/** Some editors list a bare path among their roots. Those that are `file://` URIs are still of use. */
function readRoots(result: JsonObject): Checked<ListRootsResult> {
  if (!Array.isArray(result.roots)) throw malformed('roots/list', 'roots must be an array');
  const roots = result.roots.filter(isObject).flatMap(({ uri, name, _meta }) => {
    if (typeof uri !== 'string' || !uri.startsWith('file://')) return [];
    return { uri, ...(typeof name === 'string' && { name }), ...(isObject(_meta) && { _meta }) };
  });
  return { value: { ...result, roots } };
}

/** The protocol's schemas take long to load, so only a server that gets such an answer pays for them. */
async function readSample(result: JsonObject): Promise<Checked<CreateMessageResult>> {
  const { CreateMessageResultWithToolsSchema } = await import('./sample-schema.js');
  const { data, error } = CreateMessageResultWithToolsSchema.safeParse(result);
  const issue = error?.issues[0];
  if (issue) throw malformed('sampling/createMessage', `${issue.path.join('.')}: ${issue.message}`);
  return { value: data as CreateMessageResult };
}
