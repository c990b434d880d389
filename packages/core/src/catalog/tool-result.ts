import type { Frame } from '../call/frame.js';
import { encodeJson } from '../protocol/encode.js';
import { UsageError } from '../protocol/errors.js';
import type { CallToolResult } from '../protocol/types.js';
import type { OutputSchema } from '../schema/output.js';
import { isObject } from '../support/json.js';
import { andThen, type MaybePromise } from '../support/maybe-promise.js';
import { warnOnce } from '../support/warn-once.js';
import { readContent } from '../protocol/content.js';

/** A whole result, marked so that it is never mistaken for a tool's `output` value. Made by `toolResult`. */
export class ToolResult {
  readonly #result: Partial<CallToolResult>;

  constructor(result: Partial<CallToolResult>) {
    this.#result = result;
  }

  /** What was given to `toolResult`. */
  get result(): Partial<CallToolResult> {
    return this.#result;
  }
}

/** Returns a whole `CallToolResult` from a tool. Without `content`, the structured content is mirrored as text. */
export function toolResult(result: Partial<CallToolResult>): ToolResult {
  if (!isObject(result)) {
    throw new UsageError('toolResult takes an object, as in { content, structuredContent, isError }.');
  }
  const { isError = false, _meta = {} } = result;
  // Clients refuse the whole reply over either.
  if (typeof isError !== 'boolean' || !isObject(_meta)) {
    throw new UsageError('toolResult takes true or false as isError, and an object as _meta.');
  }
  return new ToolResult(result);
}

/** What the result of a tool depends on. */
interface Source {
  readonly label: string;
  readonly output: OutputSchema | undefined;
}

/** Turns what a tool's handler returned into its result. */
export function toCallResult(value: unknown, tool: Source, frame: Frame): MaybePromise<CallToolResult> {
  if (value instanceof ToolResult) return fromWhole(value.result, tool, frame);
  const { label, output } = tool;
  if (output) {
    if (looksLikeResult(value, output)) {
      warnOnce(
        frame.services,
        frame.call.exchange.log,
        `${label} has an output schema, so the { content, ... } that it returned is taken as its output value, ` +
          'and an isError in it means nothing. Wrap it in toolResult(), or throw a ToolError.',
      );
    }
    return withOutput({ structuredContent: value }, output, label, frame);
  }
  if (typeof value === 'string') return { content: [{ type: 'text', text: value }] };
  if (value == null) return { content: [] };
  const content = readContent(value, label);
  if (content) return { content };
  throw new UsageError(
    `${label} returned neither a string nor an array of content blocks. To return data, give the tool an ` +
      'output schema. To return a whole result, as in the official SDK, write toolResult({ content }).',
  );
}

/** Whether a value has the shape of the official SDK's results, in a member that the schema does not expect. */
function looksLikeResult(value: unknown, { json }: OutputSchema): boolean {
  if (!isObject(value) || !Array.isArray(value.content)) return false;
  const declared = isObject(json.properties) ? json.properties : {};
  const hasUndeclared = (name: string): boolean => name in value && !(name in declared);
  if (hasUndeclared('isError') || hasUndeclared('structuredContent')) return true;
  return hasUndeclared('content') && isObject(value.content[0]) && 'type' in value.content[0];
}

function fromWhole(
  given: Partial<CallToolResult>,
  { label, output }: Source,
  frame: Frame,
): MaybePromise<CallToolResult> {
  const content = given.content === undefined ? undefined : readContent(given.content, label);
  if (given.content !== undefined && !content) {
    throw new UsageError(`${label} gave toolResult a content that is not an array of content blocks.`);
  }
  const result = { ...given, content };
  if (output && !result.isError) return withOutput(result, output, label, frame);
  const { structuredContent } = result;
  if (structuredContent === undefined) return { ...result, content: content ?? [] };
  return withStructured(result, structuredContent, frame.needsObjectOutput && !isObject(structuredContent));
}

function withOutput(
  result: Partial<CallToolResult>,
  output: OutputSchema,
  label: string,
  frame: Frame,
): MaybePromise<CallToolResult> {
  return andThen(output.check(result.structuredContent), (checked) => {
    if (checked.problem !== undefined) {
      throw new Error(`${label} returned a value that its output schema refuses. ${checked.problem}`);
    }
    return withStructured(result, checked.value, frame.needsObjectOutput && !output.isObject);
  });
}

function withStructured(result: Partial<CallToolResult>, value: unknown, isWrapped: boolean): CallToolResult {
  const structuredContent = isWrapped ? { result: value } : value;
  const content = result.content ?? [{ type: 'text', text: encodeJson(structuredContent) }];
  return { ...result, content, structuredContent };
}
